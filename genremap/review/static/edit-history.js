// Undo and redo for a ChangeQueue.

export class EditHistory {
  #queue;
  #undoStack = [];
  #redoStack = [];

  constructor(queue) {
    this.#queue = queue;
  }

  get canUndo() {
    return this.#undoStack.length > 0;
  }

  get canRedo() {
    return this.#redoStack.length > 0;
  }

  // `entries` are [key, value] pairs. `undo` and `redo` return `cursor` for this edit.
  applyEdit(entries, cursor) {
    const edits = entries
      .map(([key, after]) => ({ key, before: this.#queue.getValue(key), after }))
      .filter(({ before, after }) => before !== after);
    if (!edits.length) return;
    this.#undoStack.push({ edits, cursor });
    this.#redoStack = [];
    this.#queue.setValues(edits.map(({ key, after }) => [key, after]));
  }

  undo() {
    return this.#revertStep(this.#undoStack, this.#redoStack);
  }

  redo() {
    return this.#revertStep(this.#redoStack, this.#undoStack);
  }

  #revertStep(sourceStack, targetStack) {
    const step = sourceStack.pop();
    if (!step) return undefined;
    // A value that has since been changed elsewhere is not this tab's to revert.
    const edits = step.edits
      .filter(({ key, after }) => this.#queue.getValue(key) === after)
      .map(({ key, before, after }) => ({ key, before: after, after: before }));
    targetStack.push({ edits, cursor: step.cursor });
    this.#queue.setValues(edits.map(({ key, after }) => [key, after]));
    return step.cursor;
  }
}
