// The audit screen. Rows are identified by their key (volume id and page), never by position.

import { requestJson } from "./api.js";
import {
  createElement, createSwatch, formatCount, formatPercent, getElement, renderIfChanged, showAlert,
} from "./dom.js";
import { EditHistory } from "./edit-history.js";
import { bindClick, bindKeys } from "./input.js";
import { renderPage } from "./page-view.js";
import { RemoteStore } from "./remote-store.js";

const answerButtons = [...getElement("answers").children];
const pageRequests = new Map();
// In the order first received. Sorting the file or deleting from it never moves an entry.
const rowByKey = new Map();
let store, history, currentKey;
let displayedKey; // the row whose page is on screen; undefined while it loads, or if that failed

const listKeys = () => [...rowByKey.keys()];
const isListed = (key) => key in store.state.values;
const isUnchecked = (key) => isListed(key) && rowByKey.get(key).is_correct === null;

function fetchPage(key) {
  if (!pageRequests.has(key)) {
    const { id, page } = rowByKey.get(key);
    pageRequests.set(key, requestJson("audit/page", { id, page }));
    pageRequests.get(key).catch(() => pageRequests.delete(key));
  }
  return pageRequests.get(key);
}

function describeAnswer({ key, answer, cell, conflict, genre, true_genre: trueGenre }) {
  if (!isListed(key)) return "This page is no longer in the sample.";
  if (conflict) return `In conflict: ${conflict}. Choose a genre.`;
  if (cell && answer !== cell) return `Answer: ${answer || "none"}, in place of the sheet's “${cell}”.`;
  if (!answer) return "No answer yet.";
  if (isUnchecked(key)) return `The sheet has “${answer}”, which is not recognised. Choose a genre.`;
  if (answer === trueGenre) return `Answer: ${answer}.`;
  return `The sheet has “${answer}”: ${trueGenre ?? `not ${genre}`}.`;
}

function updateRows() {
  for (const row of store.state.rows) rowByKey.set(row.key, row);
}

function render() {
  updateRows();
  const keys = listKeys();
  const row = rowByKey.get(currentKey);
  getElement("title").textContent = `Audit of a corpus of ${row.genre}`;
  getElement("details").textContent = [row.title, row.id, row.period].filter(Boolean).join(" · ");
  getElement("position").textContent =
    `${formatCount(keys.indexOf(currentKey) + 1)} of ${formatCount(keys.length)}`;
  getElement("page-numbers").textContent =
    `page ${row.page}${row.sequence ? ` · scan ${row.sequence}` : ""}`;
  const scanLink = getElement("scan");
  scanLink.hidden = !row.url.startsWith("https://babel.hathitrust.org/");
  if (!scanLink.hidden) scanLink.href = row.url;

  getElement("answer").textContent = describeAnswer(row);
  for (const button of answerButtons) {
    button.ariaPressed = button.dataset.genre === row.true_genre;
    button.disabled = currentKey !== displayedKey || !isListed(currentKey);
  }
  getElement("labelling").disabled = Boolean(store.error);
  getElement("withdraw").disabled = !row.answer && !row.conflict;
  getElement("undo").disabled = !history.canUndo;
  getElement("redo").disabled = !history.canRedo;
  renderResults();
}

function renderResults() {
  const { rows, estimate, warnings } = store.state;
  const checkedCount = estimate?.checked_count ?? 0;
  getElement("progress").textContent =
    `${formatCount(checkedCount)} of ${formatCount(rows.length)} checked`;
  getElement("finished").hidden = checkedCount < rows.length;
  renderIfChanged(getElement("estimate"), estimate, () => {
    if (!estimate) return ["No page has been checked yet."];
    const [precision, low, high] = [estimate.precision, estimate.low, estimate.high].map(
      (fraction) => formatPercent(fraction, 1),
    );
    return [createElement("b", {}, precision), ` of pages\n95% interval: ${low} to ${high}`];
  });
  renderIfChanged(getElement("warnings"), warnings, () =>
    warnings.map((warning) => createElement("li", {}, warning)),
  );
  const conflicts = rows.filter((row) => row.conflict);
  getElement("conflicts").hidden = !conflicts.length;
  renderIfChanged(getElement("conflict-list"), conflicts, () =>
    conflicts.map(({ key, id, page, conflict }) => {
      const link = createElement("button", { className: "link" }, `${id}, page ${page}`);
      bindClick(link, () => store.runInput(() => goToRow(key)));
      return createElement("li", {}, link, `: ${conflict}`);
    }),
  );
}

function goToRow(key) {
  if (!rowByKey.has(key) || key === displayedKey) return;
  currentKey = key;
  displayedKey = undefined;
  getElement("text").replaceChildren();
  loadPage(key);
}

async function loadPage(key) {
  const { content, error } = await fetchPage(key).catch((error) => ({ error }));
  if (key !== currentKey) return;
  displayedKey = error ? undefined : key;
  if (error) {
    const message = `This page cannot be shown, so it takes no answer here: ${error.message}.`;
    getElement("text").replaceChildren(createElement("p", { className: "error" }, message));
  } else {
    renderPage(content);
  }
  getElement("text").scrollTop = 0;
  render();
  const nextKey = findUncheckedKey(listKeys().indexOf(key) + 1);
  if (nextKey) fetchPage(nextKey);
}

// Searches from `startIndex`, and wraps around.
function findUncheckedKey(startIndex) {
  const keys = listKeys();
  return keys.slice(startIndex).find(isUnchecked) ?? keys.find(isUnchecked);
}

function moveBy(offset) {
  const keys = listKeys();
  goToRow(keys[keys.indexOf(currentKey) + offset]);
}

// An empty `genre` withdraws. An answer applies only to the page that was on screen when it was
// given, and replaces only the sheet's cell as it was shown then.
function setAnswer(genre) {
  const { key, cell } = rowByKey.get(currentKey);
  if (genre && key !== displayedKey) return;
  store.runInput(async () => {
    if (key !== currentKey || !isListed(key)) return;
    await history.applyEdit([[key, { genre, replaces: cell }]], key);
    updateRows();
    if (genre) goToRow(findUncheckedKey(listKeys().indexOf(key)));
  });
}

function bindControls() {
  const actions = {
    previous: () => store.runInput(() => moveBy(-1)),
    next: () => store.runInput(() => moveBy(1)),
    withdraw: () => setAnswer(""),
    undo: () => store.runInput(async () => goToRow(await history.undo())),
    redo: () => store.runInput(async () => goToRow(await history.redo())),
  };
  const keyActions = {
    arrowleft: actions.previous,
    arrowright: actions.next,
    delete: actions.withdraw,
    backspace: actions.withdraw,
    u: (hasShift) => (hasShift ? actions.redo() : actions.undo()),
  };
  for (const [id, action] of Object.entries(actions)) bindClick(getElement(id), action);
  for (const button of answerButtons) {
    const { genre, key, color } = button.dataset;
    button.prepend(createSwatch(color));
    keyActions[key] = () => setAnswer(genre);
    bindClick(button, keyActions[key]);
  }
  bindKeys((key, event) => {
    if (!event.repeat) keyActions[key]?.(event.shiftKey);
    return key in keyActions;
  });
}

function reloadPages() {
  pageRequests.clear();
  return loadPage(currentKey);
}

function startAudit(state) {
  document.title = "Audit";
  store = new RemoteStore(state, { path: "audit", render, reload: reloadPages });
  history = new EditHistory(store);
  updateRows();
  bindControls();
  goToRow(findUncheckedKey(0) ?? listKeys()[0]);
  render();
  getElement("editor").prepend(getElement("alert"));
  document.querySelector("main").hidden = false;
  getElement("text").focus();
}

requestJson("audit").then(startAudit, (error) => showAlert(error.message));
