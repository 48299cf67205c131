// One page's text or word counts.

import { createElement, getElement } from "./dom.js";
import { findRuns } from "./genres.js";

const createNote = (text) => createElement("p", { className: "note" }, text);

// `content` is the page's text, or its [word, count] pairs. `lineTypes` has a type per line of
// the text, with null for a blank line.
export function renderPage(content, lineTypes = undefined) {
  const isText = typeof content === "string";
  let children;
  if (!(isText ? content.trim() : content).length) {
    children = [createNote("This page has no words.")];
  } else if (isText) {
    const blocks = lineTypes ? createLineBlocks(content, lineTypes) : [content];
    children = [createElement("pre", {}, ...blocks)];
  } else {
    const words = content.flatMap(([word, count]) => [
      createElement(
        "span",
        {},
        createElement("bdi", {}, word),
        count > 1 ? createElement("small", {}, count) : "",
      ),
      " ",
    ]);
    children = [
      createNote("This volume has no text or lines, only each page's words and their counts."),
      createElement("p", { className: "words" }, ...words),
    ];
  }
  getElement("text").replaceChildren(...children);
}

// Returns a block per run of lines of one type. CSS adds the name, so copied text is unchanged.
function createLineBlocks(text, lineTypes) {
  const lines = text.split(/(?<=\n)/);
  return findRuns(lineTypes.slice(0, lines.length)).map(([first, last, lineType]) => {
    const dataset = lineType ? { lineType, name: lineType.replace("_", " ") } : {};
    return createElement("span", { dataset }, lines.slice(first, last + 1).join(""));
  });
}
