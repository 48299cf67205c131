// The volume screen: loading and rendering.

import { requestJson } from "./api.js";
import {
  createElement, createSwatch, formatCount, formatPercent, getElement, renderIfChanged, showAlert,
} from "./dom.js";
import {
  createStripBlocks, findRuns, formatCode, genreByCode, positionOverPages,
} from "./genres.js";
import { renderPage } from "./page-view.js";
import { renderProbabilities, renderReasons } from "./reasons.js";
import { RemoteStore } from "./remote-store.js";
import { bindControls } from "./volume-controls.js";
import { DOUBT_THRESHOLD, VolumeEditor } from "./volume-editor.js";

const MIN_VISIBLE_DOUBT = 0.02;
const id = new URLSearchParams(location.search).get("id");
const pageStorageKey = `page ${id}`;

let volume, store, editor, renderedPage;
let lineTypes; // per page and line, once loaded
let showsLineTypes = localStorage.getItem("line types") !== "hidden";

function formatPages([first, last]) {
  return first === last ? `page ${first}` : `pages ${first}–${last}`;
}

function render() {
  const { page, pageCount, range, labels } = editor;
  if (page !== renderedPage) renderCurrentPage();
  renderPageField(page !== renderedPage);
  renderedPage = page;

  const runs = findRuns(labels);
  renderIfChanged(getElement("confirmed"), runs, () => createStripBlocks(runs, pageCount));
  getElement("range").hidden = !range;
  if (range) positionOverPages(getElement("range"), ...range, pageCount);

  const code = editor.getDisplayedCode(page);
  getElement("page-label").classList.toggle("confirmed", Boolean(labels[page]));
  getElement("page-label").replaceChildren(
    createSwatch(genreByCode.get(code).color),
    createElement("b", {}, formatCode(code)),
    labels[page] ? " ✓ confirmed" : " proposed",
  );
  renderButtons(labels);
}

function renderCurrentPage() {
  const { page, pageCount } = editor;
  renderText();
  getElement("text").scrollTop = 0;
  renderProbabilities(volume.probabilities[page]);
  renderReasons(id, page);
  positionOverPages(getElement("cursor"), page, page, pageCount);
  const printed = volume.printed?.[page] ? ` · printed ${volume.printed[page]}` : "";
  getElement("page-numbers").textContent =
    `of 0–${pageCount - 1} · scan ${volume.sequence[page]}${printed}`;
  sessionStorage.setItem(pageStorageKey, page);
}

// An invalid number stays in the field, and blocks edits, until it is corrected or the page turns.
function renderPageField(hasPageChanged) {
  const field = getElement("page");
  if (document.activeElement === field || !(hasPageChanged || field.validity.valid)) return;
  field.value = editor.page;
  field.setCustomValidity("");
}

function renderText() {
  const isTinted = volume.has_lines && showsLineTypes;
  getElement("text").classList.toggle("tinted", isTinted);
  getElement("line-legend").hidden = !isTinted;
  getElement("toggle-line-types").ariaPressed = isTinted;
  renderPage(volume.pages[editor.page], isTinted ? lineTypes?.[editor.page] : undefined);
}

function renderButtons(labels) {
  const { page, pageCount, range, history } = editor;
  const confirmedCount = labels.filter(Boolean).length;
  const isFinished = confirmedCount === pageCount;
  const name = range ? "shown" : formatCode(editor.getDisplayedCode(page)).toLowerCase();
  let confirmText = `Confirm ${formatPages(range ?? editor.section)} as ${name}`;
  if (!range && labels[page]) confirmText = "Go to the next unconfirmed page";
  if (isFinished) confirmText = "Every page is confirmed";
  getElement("confirm").firstChild.textContent = confirmText;
  getElement("confirm").disabled = getElement("confirm-all").disabled = isFinished;
  getElement("remaining-count").textContent = formatCount(pageCount - confirmedCount);
  getElement("labelling").disabled = getElement("edit-buttons").disabled = Boolean(store.error);
  getElement("next-volume").classList.toggle("primary", isFinished);
  getElement("progress").textContent =
    `${formatCount(confirmedCount)} of ${formatCount(pageCount)} confirmed`;

  const [first, last] = range ?? [page, page];
  getElement("label-target").textContent = `Or label ${formatPages([first, last])} as`;
  getElement("withdraw").disabled = !labels.slice(first, last + 1).some(Boolean);
  getElement("undo").disabled = !history.canUndo;
  getElement("redo").disabled = !history.canRedo;
  getElement("clear-selection").disabled = !range;
  getElement("toggle-marking").ariaPressed = editor.isMarking;
  for (const button of getElement("genre-buttons").querySelectorAll("button")) {
    button.ariaPressed = button.value === labels[page];
  }
}

function renderVolume() {
  const { pageCount } = editor;
  getElement("title").textContent = volume.title || volume.id;
  const confidence = volume.out_of_scope
    ? `out of scope: ${volume.out_of_scope}`
    : `confidence ${volume.confidence.toFixed(2)}`;
  const details = [volume.author, volume.year, volume.title && volume.id, confidence];
  getElement("details").textContent = details.filter(Boolean).join(" · ");
  getElement("toggle-line-types").hidden = !volume.has_lines;
  getElement("proposed").replaceChildren(...createStripBlocks(findRuns(volume.genres), pageCount));
  getElement("doubts").replaceChildren();
  volume.doubts.forEach((doubt, page) => {
    if (doubt < MIN_VISIBLE_DOUBT) return;
    const bar = createElement("i", {
      className: doubt >= DOUBT_THRESHOLD ? "doubtful" : "",
      style: { height: formatPercent(Math.min(2 * doubt, 1)) },
    });
    getElement("doubts").append(positionOverPages(bar, page, page, pageCount));
  });
}

async function loadLineTypes() {
  if (lineTypes || !volume.has_lines || !showsLineTypes) return;
  try {
    lineTypes = (await requestJson("lines", { id })).pages;
    getElement("line-error").textContent = "";
    renderText();
  } catch (error) {
    getElement("line-error").textContent = `Line types are unavailable: ${error.message}.`;
  }
}

function toggleLineTypes() {
  showsLineTypes = !showsLineTypes;
  localStorage.setItem("line types", showsLineTypes ? "shown" : "hidden");
  renderText();
  loadLineTypes();
}

// The server may have been restarted with another model, so everything that it computed is stale.
async function reloadVolume() {
  const reloaded = await requestJson("volume", { id });
  if (reloaded.labels.target !== store.state.target) throw new Error("the volume has changed");
  Object.assign(volume, reloaded);
  renderedPage = lineTypes = undefined;
  renderVolume();
  loadLineTypes();
}

function startEditor() {
  document.title = volume.title || volume.id;
  const options = { path: "labels", query: { id }, render, reload: reloadVolume };
  store = new RemoteStore(volume.labels, options);
  editor = new VolumeEditor(volume, store);
  editor.goToPage(Number(sessionStorage.getItem(pageStorageKey) ?? editor.labels.indexOf("")));
  bindControls(editor, store, toggleLineTypes);
  getElement("editor").prepend(getElement("alert"));
  document.querySelector("main").hidden = false;
  renderVolume();
  render();
  getElement("text").focus();
  loadLineTypes();
}

try {
  volume = await requestJson("volume", { id });
} catch (error) {
  getElement("title").textContent = id;
  showAlert(`This volume cannot be reviewed: ${error.message}.`);
}
if (volume) startEditor();
