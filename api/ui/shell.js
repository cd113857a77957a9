// What surrounds every page: the top bar, warnings, and what shows in place of a page that failed.

import { setToken } from "./api.js";
import { showDialog, signIn } from "./dialogs.js";
import { h, reload } from "./dom.js";
import { number, span } from "./format.js";
import { showShortcuts } from "./keys.js";
import { href } from "./route.js";
import { toggleTheme } from "./theme.js";
import { button, empty, notice } from "./widgets.js";

/** @import { ApiError } from "./api.js" */

const SECTIONS = [
  ["", "Overview"],
  ["queues", "Queues"],
  ["jobs", "Jobs"],
  ["nodes", "Nodes"],
  ["quota", "Quota"],
  ["try", "Try a job"],
  ["usage", "Usage"],
  ["operations", "Operations"],
];

/** @param {string} user */
async function signOut(user) {
  const content = h("p", {}, `You are signed in as ${user}.`);
  if (!(await showDialog("Sign out?", content, { label: "Sign out" }))) return;
  setToken("");
  location.reload();
}

/**
 * @param {string} section
 * @param {Api.Overview | undefined} overview
 * @param {Api.Session | undefined} session
 * @param {boolean} live
 */
export function topBar(section, overview, session, live) {
  const user = session?.user;
  const waiting = overview?.jobs.Waiting ?? 0;
  const links = (session?.hub ? [["", "Fleet"]] : SECTIONS).map(([path, label]) =>
    h(
      "a",
      { href: href([path]), "aria-current": path === section && "page" },
      label,
      path === "jobs" && waiting > 0 && h("span.count", { title: "Waiting" }, number(waiting)),
    ),
  );
  const about = overview && `muster ${overview.version}, for ${overview.server}`;
  return h(
    "header.top",
    {},
    h("a.brand", { href: "#/" }, h("img", { src: "icon.svg", alt: "" }), "muster"),
    h("nav.sections", { "aria-label": "Sections" }, links),
    h(
      "div.tools",
      {},
      h(
        "span.badge.plain",
        { class: live ? "good" : "bad", title: about },
        live ? "Live" : "Offline",
      ),
      button("◐", toggleTheme, { "aria-label": "Light or dark", title: "Light or dark" }),
      button("?", showShortcuts, { "aria-label": "Keyboard", title: "Keyboard" }),
      user
        ? button(user, () => signOut(user), { class: "user", title: user })
        : button("Sign in", signIn),
    ),
  );
}

/** @param {Api.Overview | undefined} overview */
export function healthNotices(overview) {
  const failing = overview?.health.filter((check) => !check.ok) ?? [];
  return failing.map((check) => notice("bad", check.name, h("p", {}, check.message)));
}

/**
 * @param {ApiError} error
 * @param {number} loadedAt
 */
export function staleNotice(error, loadedAt) {
  const text = `This is how things stood ${span(Date.now() - loadedAt)} ago. Trying again.`;
  return notice("wait", error.message, h("p", {}, text));
}

/**
 * @param {ApiError} error
 * @param {string} section
 */
export function failure(error, section) {
  if (error.status === 401) {
    return empty("Sign in to see this cluster", button("Sign in", signIn, { class: "primary" }));
  }
  if (error.status === 403) return empty("You may not see this", error.message);
  if (error.status === 0 || error.status >= 500) {
    return empty(error.message, "This page keeps trying. ", button("Try now", reload));
  }
  const known = SECTIONS.find(([path]) => path === section) ?? SECTIONS[0];
  return empty(error.message, h("a", { href: href([known[0]]) }, `Go to ${known[1]}`));
}
