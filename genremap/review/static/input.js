// Keyboard and mouse bindings.

import { getElement } from "./dom.js";

// `handleKey` receives the lower-case key and the event, and returns whether the key is bound.
export function bindKeys(handleKey) {
  document.addEventListener("keydown", (event) => {
    const key = event.key.toLowerCase();
    const hasCommandModifier = event.ctrlKey || event.metaKey;
    if (event.target.matches("input") || document.querySelector("dialog[open]")) return;
    if (event.altKey || (hasCommandModifier && key !== "z")) return;
    if (key === "enter" && event.target.matches("button, a")) {
      if (event.repeat) event.preventDefault();
      return;
    }
    if (handleKey(hasCommandModifier ? "u" : key, event)) event.preventDefault();
  });
}

// Unless `isRepeatable`, a double click runs `action` once: the second click would apply to the
// next page, which the annotator has not seen.
export function bindClick(button, action, { isRepeatable = false } = {}) {
  button.addEventListener("click", (event) => {
    if (isRepeatable || event.detail <= 1) action();
    // A button that kept the focus would be activated again by Enter or Space.
    if (event.detail && document.activeElement === button) getElement("text").focus();
  });
  return button;
}
