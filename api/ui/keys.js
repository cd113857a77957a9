// Keyboard shortcuts.

import { showDialog } from "./dialogs.js";
import { h } from "./dom.js";
import { toggleTheme } from "./theme.js";
import { facts } from "./widgets.js";

/** @param {string} selector */
function all(selector) {
  return /** @type {HTMLElement[]} */ ([...document.querySelectorAll(selector)]);
}

/** @param {number} step */
function moveFocus(step) {
  const rows = all("main [data-row]");
  const at = rows.indexOf(/** @type {HTMLElement} */ (document.activeElement));
  rows[Math.max(0, Math.min(rows.length - 1, at + step))]?.focus();
}

function search() {
  const [box] = all("main .search");
  if (box) box.focus();
  else location.hash = "#/jobs";
}

export function showShortcuts() {
  const list = facts([
    ["1 to 8", "Go to a section"],
    ["/", "Search"],
    ["j and k", "Next and previous row; Enter opens it"],
    ["] and [", "Next and previous page"],
    ["t", "Light or dark"],
    ["Ctrl+Enter", "In an editor: apply the quota, or try the job"],
    ["Esc", "Leave a field or a dialog"],
  ]);
  showDialog("Keyboard", h("div.shortcuts", {}, list));
}

/** @type {Record<string, (() => void) | undefined>} */
const ACTIONS = {
  "/": search,
  j: () => moveFocus(1),
  k: () => moveFocus(-1),
  "]": () => all("a[rel=next][href]")[0]?.click(),
  "[": () => all("a[rel=prev][href]")[0]?.click(),
  t: toggleTheme,
  "?": showShortcuts,
};

/** @param {KeyboardEvent} event */
export function onKey(event) {
  const target = /** @type {HTMLElement} */ (event.target);
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog")) return;
  if (target.matches("input, textarea, select")) {
    if (event.key === "Escape") target.blur();
    if (event.key === "Enter" && target.matches(".search")) {
      event.preventDefault();
      moveFocus(1);
    }
  } else if (/^[1-9]$/.test(event.key)) {
    all(".sections a")[Number(event.key) - 1]?.click();
  } else if (ACTIONS[event.key]) {
    event.preventDefault();
    ACTIONS[event.key]?.();
  }
}
