// The page's one store of state. Nothing is changed in place, so the same object means the same value.

export let state = {
  // The calculator. Only `typed` outlives the tab, and only history.js changes it.
  typed: null, // { rows, columns, reference, at }, where a row is an object of texts by column
  saved: true, // false while the browser is not keeping it
  answer: {}, // the server's answer on show, with the `typed` that it is for
  stale: false, // whether the next answer is late, or is an error

  // The files.
  files: [], // each { file, questions }, where `questions` says that it holds only outcomes
  options: {}, // lists of texts, by the option's name
  chosenFor: {}, // for an option that describes the files: the names of those that it was set for
  arrival: {}, // what the last change of files did: { added, repeated, forgotten, error }
  reading: false,
  found: {}, // the server's answer on the files' columns
  ticking: null, // several columns that are being chosen: { role, columns, wide }
  scoring: false,
  failure: {}, // the server's answer, if it made no report
  report: null, // the server's answer, with the `files` and `options` that it was made from
  recalibration: {}, // for that report: { busy }, { verdict } or { error }
};
const watchers = [];

/** Call `draw` whenever one of these parts of the state changes. */
export const watch = (parts, draw) => watchers.push({ parts, draw });

export function update(changes) {
  const changed = Object.keys(changes).filter((part) => changes[part] !== state[part]);
  const focused = document.activeElement;
  state = { ...state, ...changes };
  for (const { parts, draw } of watchers) {
    if (parts.some((part) => changed.includes(part))) draw();
  }
  if (focused?.id && !focused.isConnected) document.getElementById(focused.id)?.focus();
}
