// The volume screen's keys, buttons, fields and strip.

import { createElement, createSwatch, getElement } from "./dom.js";
import { genreByCode, genres } from "./genres.js";
import { bindClick, bindKeys } from "./input.js";

const MIN_DRAG_PIXELS = 5;

export function bindControls(editor, store, toggleLineTypes) {
  const pageField = getElement("page");
  const confirmAllDialog = getElement("confirm-all-dialog");
  // True from a Shift selection until Shift is released: that press must not also widen an edit.
  let isShiftConsumed = false;

  // Everything that reads or changes `editor` is an input, and so waits for earlier edits.
  const createInput = (action) => (argument) => store.runInput(() => action(argument));
  // No edit is made while the page field holds a number other than the displayed page's.
  const createEdit = (edit) => (hasShift) =>
    pageField.reportValidity() && createInput(edit)(hasShift);
  const createLabelEdit = (code) => createEdit((hasShift) => editor.labelPages(code, hasShift));
  const createExit = (url) => createInput(() => store.isEditable && location.assign(url));
  const goToPage = (page, extendsRange) => store.runInput(() => editor.goToPage(page, extendsRange));

  function askToConfirmAll() {
    if (store.isEditable && editor.labels.includes("")) confirmAllDialog.showModal();
  }

  // An action receives whether Shift is held, or nothing from a button.
  const actions = {
    goToPreviousPage: createInput((hasShift) => editor.goToPage(editor.page - 1, hasShift)),
    goToNextPage: createInput((hasShift) => editor.goToPage(editor.page + 1, hasShift)),
    goToPreviousBoundary: createInput((hasShift) => editor.goToBoundary(true, hasShift)),
    goToNextBoundary: createInput((hasShift) => editor.goToBoundary(false, hasShift)),
    goToDoubtfulRun: createInput((hasShift) => editor.goToDoubtfulRun(hasShift)),
    selectSection: createInput(() => editor.selectSection()),
    toggleMarking: createInput(() => editor.toggleMarking()),
    clearSelection: createInput(() => editor.clearSelection()),
    confirmSelection: createEdit((hasShift) =>
      hasShift && !editor.range ? askToConfirmAll() : editor.confirmSelection(),
    ),
    askToConfirmAll: createEdit(askToConfirmAll),
    confirmAllPages: createInput(() => editor.confirmAllPages()),
    withdrawLabels: createLabelEdit(""),
    undo: createInput((hasShift) => (hasShift ? editor.redo() : editor.undo())),
    redo: createInput(() => editor.redo()),
    toggleLineTypes,
    showHelp: () => getElement("help").showModal(),
    openNextVolume: createExit(`/next${location.search}`),
  };

  // Only navigation keys auto-repeat, so that a held key never labels unseen pages.
  const navigationKeys = {
    arrowleft: actions.goToPreviousPage,
    arrowright: actions.goToNextPage,
    arrowup: actions.goToPreviousBoundary,
    arrowdown: actions.goToNextBoundary,
    home: (hasShift) => goToPage(0, hasShift),
    end: (hasShift) => goToPage(editor.pageCount - 1, hasShift),
    j: actions.goToDoubtfulRun,
  };
  const commandKeys = {
    ...Object.fromEntries(genres.map(({ key, code }) => [key, createLabelEdit(code)])),
    enter: actions.confirmSelection,
    delete: actions.withdrawLabels,
    backspace: actions.withdrawLabels,
    m: actions.toggleMarking,
    s: actions.selectSection,
    escape: actions.clearSelection,
    u: actions.undo,
    t: toggleLineTypes,
    g: () => pageField.focus(),
    "/": () => getElement("code").focus(),
    "?": actions.showHelp,
    v: actions.openNextVolume,
    l: createExit("/"),
  };

  function handleKey(key, event) {
    if (/^\d$/.test(key)) {
      pageField.focus(); // The default action then types the digit into the field.
      return false;
    }
    if (key in navigationKeys) {
      navigationKeys[key](event.shiftKey);
    } else if (key in commandKeys && !event.repeat) {
      commandKeys[key](event.shiftKey && !isShiftConsumed);
    }
    if (event.shiftKey && (key in navigationKeys || key === "enter")) isShiftConsumed = true;
    return key in navigationKeys || key in commandKeys;
  }

  function bindButtons() {
    const createLabelButton = (code, title, ...children) =>
      bindClick(createElement("button", { value: code, title }, ...children), createLabelEdit(code));
    for (const { code, name, key, color, fine } of genres) {
      const fineButtons = fine.map(({ code, name, description }) =>
        createLabelButton(code, description, createElement("code", {}, code), ` ${name}`),
      );
      const shortcut = createElement("kbd", {}, key.toUpperCase());
      getElement("genre-buttons").append(
        createLabelButton(code, "", createSwatch(color), name, shortcut),
        createElement("div", { style: { borderColor: color } }, ...fineButtons),
      );
      getElement("codes").append(
        new Option(name, code),
        ...fine.map(({ code, description }) => new Option(description, code)),
      );
    }
    for (const button of document.querySelectorAll("[data-action]")) {
      bindClick(button, actions[button.dataset.action]);
    }
    // Enter cancels, because a repeated Enter is what opens this dialog by accident.
    confirmAllDialog.addEventListener("keydown", (event) => {
      if (event.key.toLowerCase() === "y") getElement("accept-all").click();
    });
  }

  // The displayed page follows the field at each keystroke, so Enter is optional.
  function bindPageField() {
    let pageAtFocus;
    pageField.addEventListener("focus", () => {
      store.runInput(() => (pageAtFocus = editor.page));
      pageField.select();
    });
    pageField.addEventListener("input", () => {
      const text = pageField.value.trim();
      const isValid = /^\d+$/.test(text) && Number(text) < editor.pageCount;
      pageField.setCustomValidity(isValid ? "" : `Type a page from 0 to ${editor.pageCount - 1}`);
      if (isValid) goToPage(Number(text));
    });
    pageField.addEventListener("keydown", (event) => {
      const key = event.key.toLowerCase();
      const isBound = key in navigationKeys || (key.length === 1 && key in commandKeys);
      const isCommand = isBound && !event.ctrlKey && !event.metaKey && !event.altKey;
      if (!isCommand && key !== "enter" && key !== "escape") return;
      event.preventDefault();
      event.stopPropagation();
      if (key === "escape" || key in navigationKeys) pageField.setCustomValidity("");
      if (!pageField.reportValidity()) return;
      getElement("text").focus();
      if (isCommand) handleKey(key, event);
      else store.runInput(() => key === "escape" && editor.goToPage(pageAtFocus));
    });
  }

  function bindCodeField() {
    const codeField = getElement("code");
    const clearError = () => codeField.setCustomValidity("");
    codeField.addEventListener("input", clearError);
    codeField.addEventListener("blur", () => {
      codeField.value = "";
      clearError();
    });
    codeField.addEventListener("keydown", (event) => {
      if (event.key !== "Enter" && event.key !== "Escape") return;
      event.preventDefault();
      const code = codeField.value.trim().toLowerCase();
      if (event.key === "Enter" && !genreByCode.has(code)) {
        codeField.setCustomValidity(`“${code}” is not a genre code`);
        codeField.reportValidity();
        return;
      }
      getElement("text").focus();
      if (event.key === "Enter") createLabelEdit(code)(event.shiftKey);
    });
  }

  function bindStrip() {
    const strip = getElement("strip");
    const getPageAt = (event) => {
      const { left, width } = strip.getBoundingClientRect();
      return Math.floor(((event.clientX - left) / width) * editor.pageCount);
    };
    let pointerDownX;
    strip.addEventListener("pointerdown", (event) => {
      if (event.button) return;
      pointerDownX = event.clientX;
      isShiftConsumed ||= event.shiftKey;
      strip.setPointerCapture(event.pointerId);
      getElement("text").focus();
      goToPage(getPageAt(event), event.shiftKey);
    });
    strip.addEventListener("pointermove", (event) => {
      const isDragging = editor.range || Math.abs(event.clientX - pointerDownX) >= MIN_DRAG_PIXELS;
      if (isDragging && strip.hasPointerCapture(event.pointerId)) goToPage(getPageAt(event), true);
    });
    strip.addEventListener("pointerup", () => getElement("text").focus());
  }

  function trackShift(event) {
    if (event.key === "Shift" && !event.repeat) isShiftConsumed = false;
  }

  bindButtons();
  bindPageField();
  bindCodeField();
  bindStrip();
  bindKeys(handleKey);
  addEventListener("keydown", trackShift);
  addEventListener("keyup", trackShift);
}
