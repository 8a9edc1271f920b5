// Shows errors and warnings. The wasm module calls `showWarning` and `showCrash`.

import { element, setText } from "./elements.js";

const MAX_WARNINGS = 5;

const warnings = element("warnings", HTMLUListElement);

/**
 * @param {string} id The element that shows it.
 * @param {unknown} error
 */
export function showError(id, error) {
  setText(id, `error: ${error instanceof Error ? error.message : error}`);
}

/** @param {string} message */
export function showWarning(message) {
  const text = `warning: ${message}`;
  if ([...warnings.children].some((item) => item.textContent === text)) {
    return;
  }
  if (warnings.children.length === MAX_WARNINGS) {
    warnings.firstElementChild?.remove();
  }
  const item = document.createElement("li");
  item.textContent = text;
  warnings.append(item);
}

/**
 * Removes the warnings, and returns a function that puts them back in place of any later ones.
 * @returns {() => void}
 */
export function clearWarnings() {
  const removed = [...warnings.children];
  warnings.replaceChildren();
  return () => warnings.replaceChildren(...removed);
}

/** Removes the warnings that compare a policy's timing with that of a mode that has been left. */
export function clearTimingWarnings() {
  for (const item of [...warnings.children]) {
    if (item.textContent?.includes("was trained with a latency of")) {
      item.remove();
    }
  }
}

/**
 * Replaces the page with the first cause of a failure that it cannot go on from.
 * @param {string} message
 */
export function showCrash(message) {
  const crash = element("crash", HTMLElement);
  crash.textContent ||= `The page has stopped. Reload it to start again.\n${message}`;
  element("loading", HTMLElement).hidden = true;
  element("main", HTMLElement).hidden = true;
}
