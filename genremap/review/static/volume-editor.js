// The cursor, selection and label edits of one volume. This module does not access the DOM.
// An edit moves the cursor only once it is stored, and throws if it is not.

import { EditHistory } from "./edit-history.js";
import { findRuns } from "./genres.js";

export const DOUBT_THRESHOLD = 0.2;

export class VolumeEditor {
  page = 0;
  isMarking = false; // whether moving extends the range without Shift
  #anchor = null; // the other end of the selected range
  #volume;
  #store;

  constructor(volume, store) {
    this.#volume = volume;
    this.#store = store;
    this.pageCount = volume.pages.length;
    this.history = new EditHistory(store);
  }

  // One code per page; "" for an unconfirmed page.
  get labels() {
    return this.#volume.genres.map((_, page) => this.getLabel(page));
  }

  // Confirmed and proposed pages are separate sections, so labelling one never changes the other.
  get sections() {
    return findRuns(this.labels.map((code, page) => code || `${this.#volume.genres[page]}?`));
  }

  get section() {
    return this.sections.find(([, last]) => this.page <= last).slice(0, 2);
  }

  get range() {
    if (this.#anchor === null) return null;
    return [Math.min(this.#anchor, this.page), Math.max(this.#anchor, this.page)];
  }

  getLabel(page) {
    return this.#store.state.values[page];
  }

  getDisplayedCode(page) {
    return this.getLabel(page) || this.#volume.genres[page];
  }

  goToPage(page = this.page, extendsRange = false) {
    this.#anchor = extendsRange || this.isMarking ? (this.#anchor ?? this.page) : null;
    this.page = Math.max(0, Math.min(page, this.pageCount - 1));
  }

  goToBoundary(isBackward, extendsRange) {
    // A range that is extended forward ends on a section's last page, not on the next one's first.
    const usesLastPage = (extendsRange || this.isMarking) && !isBackward;
    const stops = this.sections.map(([first, last]) => (usesLastPage ? last : first));
    this.goToPage(this.#findStop([...stops, this.pageCount - 1], isBackward), extendsRange);
  }

  goToDoubtfulRun(isBackward) {
    const flags = this.#volume.doubts.map(
      (doubt, page) => doubt >= DOUBT_THRESHOLD && !this.getLabel(page),
    );
    const stops = findRuns(flags).flatMap(([first, , isDoubtful]) => (isDoubtful ? [first] : []));
    this.goToPage(this.#findStop(stops, isBackward) ?? stops.at(isBackward ? -1 : 0));
  }

  clearSelection() {
    this.#anchor = null;
    this.isMarking = false;
  }

  selectSection() {
    [this.page, this.#anchor] = this.section;
  }

  toggleMarking() {
    if (this.isMarking) return this.clearSelection();
    this.#anchor ??= this.page;
    this.isMarking = true;
  }

  // Labels the range if there is one, else the section or the page. An empty `code` withdraws.
  async labelPages(code, usesSection = false) {
    const [first, last] = this.range ?? (usesSection ? this.section : [this.page, this.page]);
    await this.#applyLabels(first, last, () => code);
    if (code) this.goToPage(last + 1);
  }

  confirmSelection() {
    return this.#confirmPages(...(this.range ?? this.section));
  }

  confirmAllPages() {
    return this.#confirmPages(0, this.pageCount - 1);
  }

  async undo() {
    this.clearSelection();
    this.goToPage(await this.history.undo());
  }

  async redo() {
    this.clearSelection();
    this.goToPage(await this.history.redo());
  }

  #findStop(stops, isBackward) {
    return isBackward
      ? stops.findLast((stop) => stop < this.page)
      : stops.find((stop) => stop > this.page);
  }

  async #confirmPages(first, last) {
    await this.#applyLabels(first, last, (page) => this.getDisplayedCode(page));
    const { labels } = this;
    this.goToPage([labels.indexOf("", last), labels.indexOf("")].find((page) => page >= 0));
  }

  async #applyLabels(first, last, getCode) {
    const pages = Array.from({ length: last - first + 1 }, (_, offset) => first + offset);
    await this.history.applyEdit(pages.map((page) => [String(page), getCode(page)]), this.page);
    this.clearSelection();
  }
}
