// Files and their options, as one input: comparing two, and sending one.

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
