// Keeps reading one container's log, through broken connections and restarts.
//
// A browser has six connections to a host for all its tabs together, and a stream keeps one. So
// only two tabs stream at a time, others ask every few seconds, and a hidden tab reads nothing.

import { ApiError, asApiError, call, open } from "./api.js";
import { Transcript } from "./transcript.js";

const TAIL_LINES = 2000;
const STREAM_LOCKS = ["muster-log-1", "muster-log-2"];
const PAUSE_MS = 2000;
const IDLE_PAUSE_MS = 5000;

/** A dead connection looks like a quiet log, so no read lasts longer. The next goes on from it. */
const READ_MS = 60_000;

/** @typedef {{namespace: string, pod: string, container?: string, previous: boolean}} Source */

/**
 * @param {Source} source
 * @param {Query} query
 * @param {AbortSignal} [signal]
 */
export function openLog({ namespace, pod, container, previous }, query, signal) {
  return open(["pods", namespace, pod, "log"], {
    query: { container, previous, ...query },
    signal,
  });
}

/**
 * Runs `stream` if one of the locks is free, and resolves to whether it did. Plain HTTP away from
 * loopback has no locks.
 * @param {() => Promise<void>} stream
 */
async function withStreamLock(stream) {
  for (const name of navigator.locks ? STREAM_LOCKS : []) {
    const attempt = (/** @type {Lock | null} */ lock) => lock && stream().then(() => true);
    if (await navigator.locks.request(name, { ifAvailable: true }, attempt)) return true;
  }
  return false;
}

export class Follower {
  transcript = new Transcript();
  /** @type {Api.Pod | undefined} */
  pod;
  /** @type {ApiError | undefined} */
  problem;
  /** Whether the container has stopped, and all that it wrote is here. */
  ended = false;
  /** Whether the job's page has the pod as running. If not, it is looked at less often. */
  podRuns = true;

  #stopped = new AbortController();
  #reading = new AbortController();
  /** @type {{uid: string, restarts: number} | undefined} the run of the container being read */
  #run;

  /**
   * @param {Source} source
   * @param {() => void} changed
   */
  constructor(source, changed) {
    this.source = source;
    this.changed = changed;
    const { signal } = this.#stopped;
    document.addEventListener("visibilitychange", () => this.#reading.abort(), { signal });
    this.#keepReading();
  }

  stop() {
    this.#stopped.abort();
    this.#reading.abort();
  }

  async #keepReading() {
    while (!this.#stopped.signal.aborted) {
      this.#reading = new AbortController();
      const signal = AbortSignal.any([this.#reading.signal, AbortSignal.timeout(READ_MS)]);
      const pause = this.podRuns ? PAUSE_MS : IDLE_PAUSE_MS;
      const paused = new Promise((resolve) => {
        setTimeout(resolve, pause);
        this.#reading.signal.onabort = resolve;
      });
      try {
        if (!document.hidden) await this.#catchUp(signal);
      } catch (error) {
        if (!signal.aborted) this.problem = asApiError(error);
      }
      this.changed();
      await paused;
    }
  }

  /** @param {AbortSignal} signal */
  async #catchUp(signal) {
    const { namespace, pod: name, container, previous } = this.source;
    /** @type {Api.Pod} */
    const pod = await call(["pods", namespace, name], { signal });
    const status = pod.statuses.find((each) => each.name === (container ?? pod.defaultContainer));
    const grows = Boolean(status?.running) && !previous;
    this.pod = pod;
    this.#noteRun({ uid: pod.uid, restarts: status?.restarts ?? 0 });
    if (grows) this.ended = false;
    if (this.ended) this.problem = undefined;
    else if (!grows || !(await withStreamLock(() => this.#read(true, signal)))) {
      await this.#read(false, signal);
    }
    this.ended = !grows;
  }

  /** @param {{uid: string, restarts: number}} run */
  #noteRun(run) {
    const before = this.#run ?? run;
    this.#run = run;
    if (before.uid === run.uid && before.restarts === run.restarts) return;
    this.ended = false;
    this.transcript.note(before.uid === run.uid ? "the container restarted" : "a new pod");
  }

  /**
   * @param {boolean} follow
   * @param {AbortSignal} signal
   */
  async #read(follow, signal) {
    const sinceTime = this.transcript.resumeAt;
    const range = sinceTime ? { sinceTime } : { tailLines: TAIL_LINES };
    const { body } = await openLog(this.source, { follow, timestamps: true, ...range }, signal);
    const reader = body?.pipeThrough(new TextDecoderStream()).getReader();
    const take = this.transcript.beginRead();
    this.problem = undefined;
    this.changed();
    try {
      for (let piece = await reader?.read(); piece?.value; piece = await reader?.read()) {
        take(piece.value);
        this.changed();
      }
    } catch {
      throw new ApiError(0, "The connection broke.");
    }
  }
}
