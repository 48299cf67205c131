// The model's probabilities for a page, and the reasons for its genre.

import { requestJson } from "./api.js";
import { createElement, formatPercent, getElement } from "./dom.js";
import { genreByCode, genres } from "./genres.js";

// Longer than the key repeat interval, so that a held arrow key sends no requests.
const DEBOUNCE_MS = 120;
let timer, requestedPage;

function createBar(fraction, background = "") {
  const style = { width: formatPercent(fraction, 1), background };
  return createElement("span", { className: "bar" }, createElement("i", { style }));
}

export function renderProbabilities(probabilities) {
  const cells = genres.flatMap(({ name, color }, index) => [
    createElement("span", {}, name),
    createBar(probabilities[index], color),
    createElement("span", { className: "number" }, formatPercent(probabilities[index])),
  ]);
  getElement("probabilities").replaceChildren(...cells);
}

export function renderReasons(id, page) {
  const panel = getElement("reasons");
  requestedPage = page;
  clearTimeout(timer);
  panel.ariaBusy = true;
  timer = setTimeout(async () => {
    const children = await requestJson("reasons", { id, page }).then(
      createReasonElements,
      (error) => [error.message],
    );
    if (page !== requestedPage) return;
    panel.replaceChildren(...children);
    panel.ariaBusy = false;
  }, DEBOUNCE_MS);
}

function createReasonElements(explanation) {
  const { genre, probability_alone: probability, supporting, opposing } = explanation;
  const maxEffect = Math.max(...[...supporting, ...opposing].map(({ effect }) => Math.abs(effect)));
  const createRow = ({ description, effect }) =>
    createElement(
      "p",
      { className: "reason", title: `${effect.toFixed(2)} in log odds, against an average page` },
      createElement("span", {}, description),
      createBar(Math.abs(effect) / maxEffect),
    );
  const createList = (heading, reasons) =>
    reasons.length ? [createElement("h3", {}, heading), ...reasons.map(createRow)] : [];
  return [
    createElement("h2", {}, `Why ${genreByCode.get(genre).name.toLowerCase()}`),
    createElement("p", { className: "note" }, `By this page alone: ${formatPercent(probability)}`),
    createElement("p", { id: "context-note" }, explanation.context_note ?? ""),
    ...createList("For", supporting),
    ...createList("Against", opposing),
  ];
}
