// The volume screen's keys, buttons, fields and strip.

import { createElement, createSwatch, getElement } from "./dom.js";
import { genreByCode, genres } from "./genres.js";
import { bindClick, bindKeys } from "./input.js";

const MIN_DRAG_PIXELS = 5;

// `screen` has the callbacks render, leave(url) and toggleLineTypes.
export function bindControls(editor, screen) {
  const pageField = getElement("page");
  // True from a Shift selection until Shift is released: that press must not also widen an edit.
  let isShiftConsumed = false;

  function runAction(action) {
    action();
    screen.render();
  }

  // No edit is made while the page field holds a number other than the displayed page's.
  function runEdit(edit) {
    if (pageField.reportValidity()) edit();
  }

  const actions = {
    confirmSelection: () => runEdit(() => editor.confirmSelection()),
    confirmAllPages: () => runEdit(() => editor.confirmAllPages()),
    withdrawLabels: () => runEdit(() => editor.labelPages("")),
    selectSection: () => editor.selectSection(),
    toggleMarking: () => editor.toggleMarking(),
    clearSelection: () => editor.clearSelection(),
    toggleLineTypes: screen.toggleLineTypes,
    showHelp: () => getElement("help").showModal(),
    openNextVolume: () => screen.leave(`/next${location.search}`),
  };
  const repeatableActions = {
    goToPreviousPage: () => editor.goToPage(editor.page - 1),
    goToNextPage: () => editor.goToPage(editor.page + 1),
    goToPreviousBoundary: () => editor.goToBoundary(true, false),
    goToNextBoundary: () => editor.goToBoundary(false, false),
    goToDoubtfulRun: () => editor.goToDoubtfulRun(false),
    undo: () => editor.undo(),
    redo: () => editor.redo(),
  };

  // Only navigation keys auto-repeat, so that a held key never labels unseen pages.
  const navigationKeys = {
    arrowleft: (hasShift) => editor.goToPage(editor.page - 1, hasShift),
    arrowright: (hasShift) => editor.goToPage(editor.page + 1, hasShift),
    arrowup: (hasShift) => editor.goToBoundary(true, hasShift),
    arrowdown: (hasShift) => editor.goToBoundary(false, hasShift),
    home: (hasShift) => editor.goToPage(0, hasShift),
    end: (hasShift) => editor.goToPage(editor.pageCount - 1, hasShift),
    j: (hasShift) => editor.goToDoubtfulRun(hasShift),
  };
  const createLabelAction = (code) => (hasShift) =>
    runEdit(() => editor.labelPages(code, hasShift));
  const commandKeys = {
    ...Object.fromEntries(genres.map(({ key, code }) => [key, createLabelAction(code)])),
    enter: (hasShift) =>
      hasShift && !editor.range ? actions.confirmAllPages() : actions.confirmSelection(),
    delete: createLabelAction(""),
    backspace: createLabelAction(""),
    m: actions.toggleMarking,
    s: actions.selectSection,
    escape: actions.clearSelection,
    u: (hasShift) => (hasShift ? editor.redo() : editor.undo()),
    t: actions.toggleLineTypes,
    g: () => pageField.focus(),
    "/": () => getElement("code").focus(),
    "?": actions.showHelp,
    v: actions.openNextVolume,
    l: () => screen.leave("/"),
  };

  function handleKey(key, event) {
    if (/^\d$/.test(key)) {
      pageField.focus(); // The default action then types the digit into the field.
      return false;
    }
    if (key in navigationKeys) {
      runAction(() => navigationKeys[key](event.shiftKey));
    } else if (key in commandKeys && !event.repeat) {
      runAction(() => commandKeys[key](event.shiftKey && !isShiftConsumed));
    }
    if (event.shiftKey && (key in navigationKeys || key === "enter")) isShiftConsumed = true;
    return key in navigationKeys || key in commandKeys;
  }

  function bindButtons() {
    const createLabelButton = (code, title, ...children) =>
      bindClick(createElement("button", { value: code, title }, ...children), () =>
        runAction(() => createLabelAction(code)(false)),
      );
    for (const { code, name, key, color, fine } of genres) {
      const fineButtons = fine.map(({ code, name, description }) =>
        createLabelButton(code, description, createElement("code", {}, code), ` ${name}`),
      );
      const shortcut = createElement("kbd", {}, key.toUpperCase());
      getElement("genre-buttons").append(
        createLabelButton(code, "", createSwatch(color), name, shortcut),
        createElement("div", {}, ...fineButtons),
      );
      getElement("codes").append(
        new Option(name, code),
        ...fine.map(({ code, description }) => new Option(description, code)),
      );
    }
    for (const button of document.querySelectorAll("[data-action]")) {
      const name = button.dataset.action;
      const action = actions[name] ?? repeatableActions[name];
      bindClick(button, () => runAction(action), { isRepeatable: name in repeatableActions });
    }
  }

  // The displayed page follows the field at each keystroke, so Enter is optional.
  function bindPageField() {
    let pageAtFocus;
    pageField.addEventListener("focus", () => {
      pageAtFocus = editor.page;
      pageField.select();
    });
    pageField.addEventListener("input", () => {
      const text = pageField.value.trim();
      const isValid = /^\d+$/.test(text) && Number(text) < editor.pageCount;
      pageField.setCustomValidity(isValid ? "" : `Type a page from 0 to ${editor.pageCount - 1}`);
      if (isValid) runAction(() => editor.goToPage(Number(text)));
    });
    pageField.addEventListener("keydown", (event) => {
      const key = event.key.toLowerCase();
      const isCommand = key.length === 1 && key in commandKeys && !event.ctrlKey && !event.metaKey;
      if (!isCommand && key !== "enter" && key !== "escape") return;
      event.preventDefault();
      event.stopPropagation();
      if (key === "escape") pageField.setCustomValidity("");
      if (!pageField.reportValidity()) return;
      getElement("text").focus();
      if (isCommand) handleKey(key, event);
      else runAction(() => key === "escape" && editor.goToPage(pageAtFocus));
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
      if (event.key === "Enter") runAction(() => createLabelAction(code)(event.shiftKey));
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
      runAction(() => editor.goToPage(getPageAt(event), event.shiftKey));
    });
    strip.addEventListener("pointermove", (event) => {
      const isDragging = editor.range || Math.abs(event.clientX - pointerDownX) >= MIN_DRAG_PIXELS;
      if (isDragging && strip.hasPointerCapture(event.pointerId)) {
        runAction(() => editor.goToPage(getPageAt(event), true));
      }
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
