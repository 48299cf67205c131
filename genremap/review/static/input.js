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

export function bindClick(button, action) {
  button.addEventListener("click", (event) => {
    action();
    // A button that kept the focus would be activated again by Enter or Space.
    if (event.detail && document.activeElement === button) getElement("text").focus();
  });
  return button;
}
