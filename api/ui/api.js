// Requests to /api/v1, and the token that goes with them.

import { joinPath, queryString } from "./route.js";

const TOKEN_KEY = "muster-token";
const TIMEOUT_MS = 60_000;

export class ApiError extends Error {
  /**
   * @param {number} status 0 if there was no reply
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/** @param {unknown} error */
export function asApiError(error) {
  if (error instanceof ApiError) return error;
  return new ApiError(0, error instanceof Error ? error.message : String(error));
}

/** The token stays in this tab, and goes when the tab closes. */
export function getToken() {
  return sessionStorage.getItem(TOKEN_KEY) ?? "";
}

/** @param {string} token "" to sign out */
export function setToken(token) {
  sessionStorage.setItem(TOKEN_KEY, token);
}

/** @param {string} refused */
function forget(refused) {
  if (!refused || refused !== getToken()) return;
  setToken("");
  dispatchEvent(new Event("muster:signed-out"));
}

/**
 * @typedef {object} Options
 * @property {Query} [query]
 * @property {AbortSignal} [signal]
 * @property {string} [method]
 * @property {object | string} [body] JSON, or YAML if it is a string
 * @property {string} [token] in place of the stored one
 */

/**
 * Throws an ApiError unless the status is 2xx. A stored token that is refused is forgotten.
 * @param {string[]} path
 * @param {Options} options
 */
export async function open(path, { query = {}, signal, method, body, token = getToken() }) {
  if (!/^[!-~]*$/.test(token)) {
    forget(token);
    throw new ApiError(401, "That is not a token.");
  }
  const headers = new Headers(token ? { "X-Muster-Token": token } : {});
  const yaml = typeof body === "string";
  if (body) headers.set("Content-Type", yaml ? "application/yaml" : "application/json");
  const response = await fetch(`api/v1/${joinPath(path)}${queryString(query)}`, {
    method: method ?? (body === undefined ? "GET" : "POST"),
    body: yaml ? body : JSON.stringify(body),
    cache: "no-store",
    headers,
    signal,
  }).catch(() => {
    throw new ApiError(0, "muster does not answer.");
  });
  if (response.ok) return response;
  if (response.status === 401) forget(token);
  const reply = await response.json().catch(() => ({}));
  throw new ApiError(response.status, reply.message ?? `HTTP status ${response.status}`);
}

/**
 * @template Reply
 * @param {string[]} path
 * @param {Options} options
 * @returns {Promise<Reply>}
 */
export async function call(path, options = {}) {
  const limits = [AbortSignal.timeout(TIMEOUT_MS), ...(options.signal ? [options.signal] : [])];
  const response = await open(path, { ...options, signal: AbortSignal.any(limits) });
  return response.json().catch(() => {
    throw new ApiError(0, "muster's answer was cut off.");
  });
}
