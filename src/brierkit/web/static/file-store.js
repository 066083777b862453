// The one store of state for files. Nothing is changed in place, and nothing outlives the tab.

export let state = {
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

/** Options as [name, text] pairs, in a fixed order. */
export function entries(options) {
  return Object.keys(options).sort().flatMap((name) => options[name].map((text) => [name, text]));
}

/** Whether two sets of files and options are the same, and so give the same answer. */
export function sameInput(one, other) {
  const sameFile = ({ file, questions }, place) =>
    file === other.files[place].file && questions === other.files[place].questions;
  const [these, those] = [one, other].map(({ options }) => JSON.stringify(entries(options)));
  return these === those && one.files.length === other.files.length && one.files.every(sameFile);
}

/** The files stay in the browser, and go with each request. */
export function requestBody({ files, options }) {
  const body = new FormData();
  for (const { file, questions } of files) body.append(questions ? "questions" : "forecasts", file);
  for (const [name, text] of entries(options)) body.append(name, text);
  return body;
}
