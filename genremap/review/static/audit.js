// The audit screen. Rows are identified by their key (volume id and page), never by position.

import { requestJson } from "./api.js";
import { ChangeQueue } from "./change-queue.js";
import {
  createElement, createSwatch, formatCount, formatPercent, getElement, renderIfChanged, showAlert,
} from "./dom.js";
import { EditHistory } from "./edit-history.js";
import { bindClick, bindKeys } from "./input.js";
import { renderPage } from "./page-view.js";
import { renderSaveStatus } from "./save-status.js";

const answerButtons = [...getElement("answers").children];
const pageRequests = new Map();
// In the order first received. Sorting the file or deleting from it never moves an entry.
const rowByKey = new Map();
let queue, history, currentKey, displayedKey;

const listKeys = () => [...rowByKey.keys()];
const isListed = (key) => key in queue.state.values;

function fetchPage(key) {
  if (!pageRequests.has(key)) {
    const { id, page } = rowByKey.get(key);
    pageRequests.set(key, requestJson("audit/page", { id, page }));
    pageRequests.get(key).catch(() => pageRequests.delete(key));
  }
  return pageRequests.get(key);
}

// Returns the broad genre that the row's current answer names, and whether that answer is valid.
function parseAnswer(key) {
  const row = rowByKey.get(key);
  const answer = queue.getValue(key);
  if (answer === row.answer) return { genre: row.true_genre, isValid: row.is_correct !== null };
  return { genre: answer, isValid: Boolean(answer) };
}

function describeAnswer(key) {
  const answer = queue.getValue(key);
  const { genre, isValid } = parseAnswer(key);
  if (!isListed(key)) return "This page is no longer in the sample.";
  if (!answer) return "No answer yet.";
  if (!isValid) return `The sheet has “${answer}”, which is not recognised. Choose a genre.`;
  if (answer === genre) return `Answer: ${genre}.`;
  return `The sheet has “${answer}”: ${genre ?? `not ${rowByKey.get(key).genre}`}.`;
}

function render() {
  for (const row of queue.state.rows) rowByKey.set(row.key, row);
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

  const listedKeys = keys.filter(isListed);
  const checkedCount = listedKeys.filter((key) => parseAnswer(key).isValid).length;
  getElement("progress").textContent =
    `${formatCount(checkedCount)} of ${formatCount(listedKeys.length)} checked`;
  getElement("answer").textContent = describeAnswer(currentKey);
  for (const button of answerButtons) {
    button.ariaPressed = button.dataset.genre === parseAnswer(currentKey).genre;
  }
  getElement("withdraw").disabled = !queue.getValue(currentKey);
  getElement("undo").disabled = !history.canUndo;
  getElement("redo").disabled = !history.canRedo;
  renderEstimate();
  renderSaveStatus(queue, queue.conflicts.map(describeConflict), {
    hasValues: checkedCount > 0 || history.canUndo || history.canRedo,
    showKey: goToRow,
  });
}

function describeConflict({ key, value, savedValue }) {
  const row = rowByKey.get(key);
  return {
    keys: [key],
    name: row ? `${row.id}, page ${row.page}` : key,
    value: value || "no answer",
    savedValue: savedValue === "" ? "no answer" : savedValue,
  };
}

function renderEstimate() {
  const { estimate, warnings } = queue.state;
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
}

async function goToRow(key) {
  if (rowByKey.has(key)) currentKey = key;
  render();
  if (key !== currentKey || key === displayedKey) return;
  displayedKey = undefined;
  getElement("text").replaceChildren();
  const { content, error } = await fetchPage(key).catch((error) => ({ error }));
  if (key !== currentKey) return;
  if (error) {
    const { opening } = rowByKey.get(key);
    const suffix = opening ? " The sample has only its opening:" : "";
    const message = `This page cannot be shown: ${error.message}.${suffix}`;
    getElement("text").replaceChildren(
      createElement("p", { className: "error" }, message),
      createElement("pre", {}, opening),
    );
  } else {
    renderPage(content);
  }
  getElement("text").scrollTop = 0;
  displayedKey = key;
  const nextKey = findUncheckedKey(listKeys().indexOf(key) + 1);
  if (nextKey) fetchPage(nextKey);
}

// Searches from `startIndex`, and wraps around.
function findUncheckedKey(startIndex) {
  const keys = listKeys();
  const isUnchecked = (key) => isListed(key) && !parseAnswer(key).isValid;
  return keys.slice(startIndex).find(isUnchecked) ?? keys.find(isUnchecked);
}

function moveBy(offset) {
  const keys = listKeys();
  goToRow(keys[keys.indexOf(currentKey) + offset]);
}

// An empty `genre` withdraws the answer. A page that has not been displayed takes no answer.
function setAnswer(genre) {
  if (currentKey !== displayedKey) return;
  if (genre !== parseAnswer(currentKey).genre) history.applyEdit([[currentKey, genre]], currentKey);
  if (genre) goToRow(findUncheckedKey(listKeys().indexOf(currentKey)));
}

function bindControls() {
  const actions = {
    previous: () => moveBy(-1),
    next: () => moveBy(1),
    withdraw: () => setAnswer(""),
    undo: () => goToRow(history.undo()),
    redo: () => goToRow(history.redo()),
  };
  const keyActions = {
    arrowleft: actions.previous,
    arrowright: actions.next,
    delete: actions.withdraw,
    backspace: actions.withdraw,
    u: (hasShift) => (hasShift ? actions.redo() : actions.undo()),
  };
  for (const [id, action] of Object.entries(actions)) {
    bindClick(getElement(id), action, { isRepeatable: true });
  }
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

function startAudit(state) {
  document.title = "Audit";
  queue = new ChangeQueue(state, { path: "audit", detectsErasure: true });
  history = new EditHistory(queue);
  for (const row of state.rows) rowByKey.set(row.key, row);
  queue.addEventListener("update", render);
  bindControls();
  getElement("editor").prepend(getElement("alert"));
  document.querySelector("main").hidden = false;
  getElement("text").focus();
  goToRow(findUncheckedKey(0) ?? listKeys()[0]);
}

requestJson("audit").then(startAudit, (error) => showAlert(error.message));
