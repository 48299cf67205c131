// DOM and formatting helpers. Text is inserted only as text nodes, never as markup.

export const getElement = (id) => document.getElementById(id);
export const formatCount = (count) => count.toLocaleString("en");
export const formatPercent = (fraction, digits = 0) => `${(100 * fraction).toFixed(digits)}%`;

export function createElement(tag, { style, dataset, ...properties } = {}, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  Object.assign(element.style, style);
  Object.assign(element.dataset, dataset);
  element.append(...children);
  return element;
}

export function createSwatch(background) {
  return createElement("i", { className: "swatch", style: { background } });
}

// Hides the alert if `message` is empty.
export function showAlert(message) {
  const alert = getElement("alert");
  if (alert.textContent !== (message || "")) alert.textContent = message || "";
  alert.hidden = !message;
}

const renderedData = new WeakMap();

// Rebuilds the children only if `data` changed, so that polling cancels no click and keeps focus.
export function renderIfChanged(element, data, createChildren) {
  const serialized = JSON.stringify(data);
  if (renderedData.get(element) === serialized) return;
  renderedData.set(element, serialized);
  element.replaceChildren(...createChildren());
}
