// Changes to what is typed in the calculator, and their undo history. The browser keeps both.

import { state, update } from "./store.js";

const STATE_KEY = "calculator";
const HISTORY_KEY = "calculator-history";
const KEPT_STEPS = 200; // over a restart. While the page is open, there is no limit.

export const EMPTY = { rows: [], columns: [], reference: "", at: "" };
let history = { past: [], future: [] };
let cellInEdit;
let apart = false; // another tab has saved its rows while this one could not, so each keeps its own

export const isFilled = (row) => Object.values(row).some((text) => text.trim());
export const canUndo = () => history.past.length > 0;
export const canRedo = () => history.future.length > 0;

/** Take up what the browser kept, or else `first`, and follow any other tab's changes. */
export function start(first) {
  const restore = () => {
    apart = !state.saved;
    if (apart) return;
    history = kept(HISTORY_KEY) ?? { past: [], future: [] };
    cellInEdit = undefined;
    update({ typed: kept(STATE_KEY) ?? first });
  };
  addEventListener("storage", restore);
  // A page that Back brings out of the browser's cache has heard nothing meanwhile.
  addEventListener("pageshow", ({ persisted }) => persisted && restore());
  addEventListener("beforeunload", (event) => state.saved || event.preventDefault());
  restore();
}

/** Change what is typed, as one step of the history. Typing on in one `cell` extends the last step. */
export function change(changes, cell) {
  const next = { ...state.typed, ...changes };
  next.rows = next.rows.slice(0, next.rows.findLastIndex(isFilled) + 1);
  const typingOn = cell !== undefined && cell === cellInEdit;
  const before = typingOn ? applied(state.typed, history.past.pop()) : state.typed;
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
  const next = applied(state.typed, step);
  to.push(difference(next, state.typed));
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

function commit(typed) {
  update({ typed, saved: !apart && store(typed) });
}

/** Have the browser keep what is typed, and its history if there is room. Say whether it does. */
function store(typed) {
  // The steps fit only the state that they were saved with, and must not take its room.
  keep(HISTORY_KEY, null);
  if (!keep(STATE_KEY, typed)) return false;
  const [past, future] = [history.past, history.future].map((steps) => steps.slice(-KEPT_STEPS));
  keep(HISTORY_KEY, { past, future });
  return true;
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
