// The text of a log, put together from reads that overlap.
//
// Kubernetes resumes a log only from a whole second. So a read asks for each line's timestamp,
// begins a little before the last one, and leaves out the lines that are here already.

const CHARACTERS_KEPT = 500_000;

/** Lines of stdout and of stderr can be slightly out of order. */
const OVERLAP_MS = 1000;

const TIMESTAMP = /^(\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d)(?:\.(\d+))?(Z|[+-]\d\d:\d\d) /;

/**
 * `stamp` is in UTC and to the nanosecond, so that stamps compare as text.
 * @param {string} line
 */
function splitLine(line) {
  const [prefix = "", seconds, fraction = "", zone] = TIMESTAMP.exec(line) ?? [];
  const utc = new Date(seconds + zone).toJSON()?.slice(0, 19);
  return { stamp: utc && `${utc}.${fraction.padEnd(9, "0")}Z`, text: line.slice(prefix.length) };
}

export class Transcript {
  /** Whole lines, without their timestamps. */
  #lines = "";
  /** What has come of the next line. A new read brings it again. */
  #partial = "";
  /** @type {string[]} the stamps of the lines that a new read would bring again */
  #recent = [];
  #first = "";
  #last = "";

  get text() {
    const cutInStamp = /^[\dTZ:.+-]*$/.test(this.#partial);
    return this.#lines + (cutInStamp ? "" : splitLine(this.#partial).text);
  }

  /** Where the next read is to begin; undefined until a line with a timestamp has come. */
  get resumeAt() {
    if (!this.#last) return undefined;
    const second = Date.parse(`${this.#last.slice(0, 19)}Z`);
    return new Date(second - OVERLAP_MS).toISOString();
  }

  /** @param {string} remark a line of muster's own, after the end of the container's */
  note(remark) {
    const text = this.text;
    if (text) this.#lines = `${text}${text.endsWith("\n") ? "" : "\n"}--- ${remark} ---\n`;
    this.#partial = "";
  }

  /** Returns a function that takes each piece of one read, which began at `resumeAt`. */
  beginRead() {
    const known = Map.groupBy(this.#recent, (stamp) => stamp);
    const from = this.#first;
    let isFirstPiece = true;
    return (/** @type {string} */ piece) => {
      if (isFirstPiece) this.#partial = "";
      if (isFirstPiece && !from) this.#lines = "";
      isFirstPiece = false;
      const lines = (this.#partial + piece).split("\n");
      this.#partial = lines.pop() ?? "";
      for (const { stamp, text } of lines.map(splitLine)) {
        if (!stamp || (stamp >= from && !known.get(stamp)?.pop())) this.#add(stamp, text);
      }
      this.#trim();
    };
  }

  /**
   * @param {string | undefined} stamp
   * @param {string} text
   */
  #add(stamp, text) {
    this.#lines += `${text}\n`;
    if (!stamp) return;
    this.#recent.push(stamp);
    if (!this.#first || stamp < this.#first) this.#first = stamp;
    if (stamp > this.#last) this.#last = stamp;
  }

  #trim() {
    const from = this.resumeAt?.slice(0, 19) ?? "";
    this.#recent = this.#recent.filter((stamp) => stamp >= from);
    this.#lines = this.#lines.slice(-CHARACTERS_KEPT);
    if (this.#partial.length > CHARACTERS_KEPT) {
      const prefix = TIMESTAMP.exec(this.#partial)?.[0] ?? "";
      this.#partial = prefix + this.#partial.slice(-CHARACTERS_KEPT / 2);
    }
  }
}
