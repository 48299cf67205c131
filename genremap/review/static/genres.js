// The genre table, and the strip that shows a volume's sections.

import { createElement, formatPercent, getElement } from "./dom.js";

export const genres = JSON.parse(getElement("genres").textContent);
export const genreByCode = new Map(
  genres.flatMap((genre) => [genre, ...genre.fine].map(({ code }) => [code, genre])),
);

export function formatCode(code) {
  const genre = genreByCode.get(code);
  const fineCode = genre.fine.find((candidate) => candidate.code === code);
  return fineCode ? `${genre.name} (${fineCode.name})` : genre.name;
}

// Returns the runs of equal values, as [first index, last index, value].
export function findRuns(values) {
  const runs = [];
  values.forEach((value, index) => {
    if (index && value === values[index - 1]) runs.at(-1)[1] = index;
    else runs.push([index, index, value]);
  });
  return runs;
}

export function positionOverPages(element, first, last, pageCount) {
  element.style.left = formatPercent(first / pageCount, 4);
  element.style.width = formatPercent((last - first + 1) / pageCount, 4);
  return element;
}

// `sections` are [first page, last page, code]. A section with an empty code has no block.
export function createStripBlocks(sections, pageCount) {
  return sections
    .filter(([, , code]) => code)
    .map(([first, last, code]) => {
      const block = createElement("i", { style: { background: genreByCode.get(code).color } });
      return positionOverPages(block, first, last, pageCount);
    });
}
