// An edit of the queue file, and what has become of storing it. It lasts while the tab is open,
// through a reload or a new sign-in, and is applied only over the version that it was made from.

import { asApiError, call } from "./api.js";
import { toast } from "./dialogs.js";

const STORAGE_KEY = "muster-draft";

/** @typedef {{text: string, version: string}} Version */

/** @param {string} text as a textarea holds it */
function withPlainLines(text) {
  return text.replace(/\r\n?/g, "\n");
}

/**
 * An edit replaces what is stored, so it starts from that, even if that is not valid.
 * @param {Api.QueueFile} file
 * @returns {Version}
 */
export function storedVersion(file) {
  return { text: withPlainLines(file.storedText ?? file.text), version: file.version };
}

class Draft {
  text = "";
  /** @type {Version} what it was made from */
  base = { text: "", version: "" };
  /** @type {Version | undefined} what somebody else has stored since */
  rival;
  /** @type {Version & {problem?: string} | undefined} sent, and not known to be stored */
  sent;
  /** @type {string | undefined} replaced from here, though the daemon may yet report it */
  replacedVersion;

  constructor() {
    Object.assign(this, JSON.parse(sessionStorage.getItem(STORAGE_KEY) ?? "{}"));
  }

  get isEdited() {
    return this.text !== this.base.text;
  }

  /** @param {string} text */
  edit(text) {
    this.text = withPlainLines(text);
    sessionStorage.removeItem(STORAGE_KEY);
    if (!this.isEdited) return;
    try {
      sessionStorage.setItem(STORAGE_KEY, JSON.stringify({ text: this.text, base: this.base }));
    } catch {
      // It is too large to keep. The browser still asks before the page is left.
    }
  }

  /**
   * @param {Version} version
   * @param {string} text
   */
  startFrom(version, text = version.text) {
    this.base = version;
    this.rival = undefined;
    this.edit(text);
  }

  /** @param {Version} stored as the daemon has just reported it */
  follow(stored) {
    if (stored.version === this.replacedVersion) return;
    this.replacedVersion = undefined;
    if (stored.text === this.sent?.text) this.confirm(stored);
    else if (!this.isEdited || stored.text === this.text) this.startFrom(stored);
    else if (stored.text === this.base.text) this.startFrom(stored, this.text);
    else this.rival = stored;
    // Once the file has moved on, a write that was meant for its old version cannot arrive.
    if (this.sent?.problem && this.sent.version !== stored.version) this.sent = undefined;
  }

  /** @param {Version} stored what was sent */
  confirm(stored) {
    this.sent = undefined;
    this.replacedVersion = this.base.version;
    this.startFrom(stored, this.text);
    toast("The new quota is stored.");
  }

  /**
   * Throws only if the edit is sure not to be stored. Without a clear answer, `sent` stays, and
   * follow() learns the outcome from the file itself.
   * @param {Version} edit a text, and the version that it was made from
   */
  async store(edit) {
    this.sent = edit;
    try {
      /** @type {{version: string}} */
      const { version } = await call(["queue-file"], { method: "PUT", body: edit });
      if (this.sent?.text === edit.text) this.confirm({ text: edit.text, version });
    } catch (thrown) {
      if (this.sent?.text !== edit.text) return;
      const { status, message } = asApiError(thrown);
      const isRefused = status >= 400 && status < 500;
      this.sent = isRefused ? undefined : { ...edit, problem: message };
      if (isRefused) throw thrown;
    }
  }
}

export const draft = new Draft();

addEventListener("beforeunload", (event) => draft.isEdited && event.preventDefault());
