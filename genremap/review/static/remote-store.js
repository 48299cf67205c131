// The values that the server stores, as this tab shows them. Nothing unsaved is ever held here.

import { ConnectionError, requestJson } from "./api.js";
import { getElement, showAlert } from "./dom.js";

const POLL_INTERVAL_MS = 2000;
const refusalDialog = getElement("refusal");

class SaveError extends Error {}

export class RemoteStore {
  error = null; // why editing is stopped
  #saveStatus = "";
  #isSaving = false;
  #lastInput = Promise.resolve();
  #requestCount = 0;
  #timer;
  #options;

  // `state` is the server's { target, values }. `options` has the request's `path` and `query`,
  // `render`, which follows every input and response, and `reload`, which precedes resuming.
  constructor(state, options) {
    this.state = state;
    this.#options = options;
    this.#schedulePoll(POLL_INTERVAL_MS);
    for (const type of ["focus", "visibilitychange"]) addEventListener(type, () => this.#poll());
    addEventListener("beforeunload", (event) => this.#isSaving && event.preventDefault());
  }

  get isEditable() {
    return !this.error && !refusalDialog.open;
  }

  // Runs `action` once earlier inputs have been saved, so that none is lost or reordered.
  runInput(action) {
    this.#lastInput = this.#lastInput
      .then(action)
      .catch((error) => error instanceof SaveError || reportError(error))
      .then(() => this.#render());
  }

  // Stores all the [key, value] pairs in `entries`, or throws. Call it only within `runInput`.
  async save(entries) {
    if (!this.isEditable) throw new SaveError();
    const { values } = this.state;
    const changes = entries.map(([key, value]) => ({ key, value, expected: values[key] }));
    this.#isSaving = true;
    this.#render();
    try {
      const state = await this.#sendChanges(changes);
      // Waiting inputs were made against `values`, so changes from elsewhere are left to the poll.
      this.state = { ...state, values: { ...values, ...Object.fromEntries(entries) } };
      this.#saveStatus = "Saved";
    } catch (error) {
      if (error instanceof ConnectionError) {
        this.error = error;
      } else {
        this.#saveStatus = "Not saved";
        getElement("refusal-cause").textContent = `${error.message}.`;
        refusalDialog.showModal();
      }
      throw new SaveError();
    } finally {
      this.#isSaving = false;
      this.#schedulePoll(0);
    }
  }

  #sendChanges(changes) {
    const { path, query } = this.#options;
    this.#requestCount++;
    return requestJson(path, query, { target: this.state.target, changes });
  }

  #schedulePoll(delay) {
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => this.#poll(), delay);
  }

  async #poll() {
    if (this.#isSaving || document.hidden) return;
    clearTimeout(this.#timer);
    const response = this.#sendChanges([]);
    const requestCount = this.#requestCount;
    let state, error;
    try {
      state = await response;
      if (this.error) await this.#options.reload();
    } catch (cause) {
      error = cause;
    }
    if (requestCount !== this.#requestCount) return; // A later request has newer values.
    if (this.error) this.#saveStatus = "";
    this.state = state ?? this.state;
    this.error = error;
    this.#schedulePoll(POLL_INTERVAL_MS);
    this.#render();
  }

  #render() {
    const status = this.error ? "Read-only" : this.#saveStatus;
    getElement("save-status").textContent = this.#isSaving ? "Saving…" : status;
    getElement("save-status").className = this.#isSaving || status === "Saved" ? "success" : "error";
    showAlert(this.error && `Editing is stopped: ${this.error.message}.`);
    this.#options.render();
  }
}
