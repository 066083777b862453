// The calculator's one store of state, with its undo history. The browser keeps both.
//
// The state is { rows, columns, reference, at }, and a row is an object of texts by column. Nothing
// is changed in place, so a row that is the same object is the same row.

const STATE_KEY = "calculator";
const HISTORY_KEY = "calculator-history";
const KEPT_STEPS = 200; // over a restart. While the page is open, there is no limit.

export const EMPTY = { rows: [], columns: [], reference: "", at: "" };
export let state = EMPTY;
export let saved = true; // false if the browser refuses to keep the state
let history = { past: [], future: [] };
let cellInEdit;
const listeners = [];

export const isFilled = (row) => Object.values(row).some((text) => text.trim());
export const canUndo = () => history.past.length > 0;
export const canRedo = () => history.future.length > 0;
export const subscribe = (listener) => listeners.push(listener);

/** Take up what the browser kept, or else `first`, and follow any other tab's changes. */
export function start(first) {
  const restore = () => {
    state = kept(STATE_KEY) ?? first;
    history = kept(HISTORY_KEY) ?? { past: [], future: [] };
    cellInEdit = undefined;
    for (const listener of listeners) listener();
  };
  addEventListener("storage", restore);
  restore();
}

/** Change the state, as one step of the history. Typing on in one `cell` extends the last step. */
export function change(changes, cell) {
  const next = { ...state, ...changes };
  next.rows = next.rows.slice(0, next.rows.findLastIndex(isFilled) + 1);
  const typingOn = cell !== undefined && cell === cellInEdit;
  const before = typingOn ? applied(state, history.past.pop()) : state;
  history.past.push(difference(next, before));
  history.future = [];
  cellInEdit = cell;
  commit(next);
}

/** End the step that typing extends. */
export function leaveCell() {
  cellInEdit = undefined;
}

export const undo = () => travel(history.past, history.future);
export const redo = () => travel(history.future, history.past);

/** Take a step from one side of the history, and put its inverse on the other. Return the step. */
function travel(from, to) {
  const step = from.pop();
  if (!step) return;
  const next = applied(state, step);
  to.push(difference(next, state));
  cellInEdit = undefined;
  commit(next);
  return step;
}

/** The step that leads from one state to another: the rows to splice in, and the choices. */
function difference({ rows: old }, { rows, ...choices }) {
  const shorter = Math.min(old.length, rows.length);
  let first = 0;
  while (first < shorter && old[first] === rows[first]) first += 1;
  let tail = 0;
  while (first + tail < shorter && old.at(-1 - tail) === rows.at(-1 - tail)) tail += 1;
  return { first, removed: old.length - first - tail, rows: rows.slice(first, rows.length - tail), choices };
}

function applied({ rows }, step) {
  return { ...step.choices, rows: rows.toSpliced(step.first, step.removed, ...step.rows) };
}

function commit(next) {
  state = next;
  // The steps fit only the state that they were saved with, and must not take its room.
  keep(HISTORY_KEY, null);
  saved = keep(STATE_KEY, state);
  const [past, future] = [history.past, history.future].map((steps) => steps.slice(-KEPT_STEPS));
  if (saved) keep(HISTORY_KEY, { past, future });
  for (const listener of listeners) listener();
}

// A browser may refuse storage, or have no room left.

function keep(key, value) {
  try {
    localStorage.setItem(key, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}

function kept(key) {
  try {
    return JSON.parse(localStorage.getItem(key));
  } catch {
    return null;
  }
}
