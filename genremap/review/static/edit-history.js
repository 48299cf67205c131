// Undo and redo for a RemoteStore. A step is recorded or moved only once the server has stored it.

const isEqual = (first, second) => JSON.stringify(first) === JSON.stringify(second);

export class EditHistory {
  #store;
  #undoStack = [];
  #redoStack = [];

  constructor(store) {
    this.#store = store;
  }

  get canUndo() {
    return this.#undoStack.length > 0;
  }

  get canRedo() {
    return this.#redoStack.length > 0;
  }

  // `entries` are [key, value] pairs. `undo` and `redo` return `cursor` for this edit.
  async applyEdit(entries, cursor) {
    const edits = entries
      .map(([key, after]) => ({ key, before: this.#store.state.values[key], after }))
      .filter(({ before, after }) => !isEqual(before, after));
    if (!edits.length) return;
    await this.#saveEdits(edits);
    this.#undoStack.push({ edits, cursor });
    this.#redoStack = [];
  }

  undo() {
    return this.#revertStep(this.#undoStack, this.#redoStack);
  }

  redo() {
    return this.#revertStep(this.#redoStack, this.#undoStack);
  }

  async #revertStep(sourceStack, targetStack) {
    const step = sourceStack.at(-1);
    if (!step) return undefined;
    // A value that has since been changed elsewhere is not this tab's to revert.
    const edits = step.edits
      .filter(({ key, after }) => isEqual(this.#store.state.values[key], after))
      .map(({ key, before, after }) => ({ key, before: after, after: before }));
    await this.#saveEdits(edits);
    sourceStack.pop();
    targetStack.push({ edits, cursor: step.cursor });
    return step.cursor;
  }

  #saveEdits(edits) {
    return this.#store.save(edits.map(({ key, after }) => [key, after]));
  }
}
