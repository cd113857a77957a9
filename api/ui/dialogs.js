// Modal dialogs, brief messages, and signing in.

import { asApiError, call, getToken, setToken } from "./api.js";
import { h, patch, reload } from "./dom.js";
import { button, notice } from "./widgets.js";

/**
 * Runs `step`. If the token turns out to have expired, asks for a new one and runs it again.
 * @param {() => Promise<void> | undefined} step
 */
async function withFreshToken(step) {
  try {
    await step();
  } catch (error) {
    if (asApiError(error).status !== 401 || !(await signIn())) throw error;
    await step();
  }
}

/**
 * Resolves to true once `submit` has succeeded, or to false if the dialog is closed first.
 * @param {string} title
 * @param {Child} content
 * @param {{label: string, danger?: boolean, submit?: (form: FormData) => Promise<void>}} [action]
 * @returns {Promise<boolean>}
 */
export function showDialog(title, content, action) {
  const dialog = document.body.appendChild(document.createElement("dialog"));
  dialog.ariaLabel = title;

  /** @param {SubmitEvent} event */
  async function onsubmit(event) {
    event.preventDefault();
    const form = new FormData(/** @type {HTMLFormElement} */ (event.target));
    draw({ busy: true });
    try {
      await withFreshToken(() => action?.submit?.(form));
      dialog.close("done");
    } catch (error) {
      if (dialog.open) draw({ problem: asApiError(error).message });
      else toast(asApiError(error).message);
    }
  }

  // A request that is under way cannot be taken back, so "Cancel" is not offered meanwhile.
  function draw({ problem = "", busy = false } = {}) {
    const main = { key: "main", class: action?.danger ? "danger" : "primary", disabled: busy };
    const buttons = h(
      "div.tools",
      {},
      busy && h("span.muted", { role: "status" }, "Waiting for muster…"),
      button(action && !busy ? "Cancel" : "Close", () => dialog.close()),
      action && h("button.button", main, action.label),
    );
    const failure = problem && notice("bad", problem);
    patch(dialog, [h("form", { onsubmit }, h("h2", {}, title), content, failure, buttons)]);
  }

  draw();
  dialog.showModal();
  return new Promise((resolve) => {
    dialog.onclose = () => {
      dialog.remove();
      resolve(dialog.returnValue === "done");
    };
  });
}

/** @param {string} message */
export function toast(message) {
  document.querySelector(".toast")?.remove();
  const element = document.body.appendChild(document.createElement("div"));
  Object.assign(element, { className: "toast", role: "status", textContent: message });
  setTimeout(() => element.remove(), 6000);
}

export function signIn() {
  const help =
    "Paste a Kubernetes bearer token. You may then do here what it may do with kubectl." +
    " It is kept in this tab only. For a service account's token, run:";
  const content = [
    h("p.muted", {}, help),
    h("pre.sample", {}, "kubectl create token NAME -n NAMESPACE"),
    h("input", { name: "token", type: "password", "aria-label": "Token", required: true }),
  ];
  return showDialog("Sign in", content, {
    label: "Sign in",
    async submit(form) {
      const token = String(form.get("token")).trim();
      // As a 401 it would open a second dialog for signing in.
      await call(["session"], { token }).catch((error) => {
        throw new Error(asApiError(error).message);
      });
      setToken(token);
      reload();
    },
  });
}

/** Resolves to whether there is a token, after asking for one if need be. */
export async function ensureSignedIn() {
  return Boolean(getToken()) || signIn();
}
