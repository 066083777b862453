// The report on the files: making it, saying what it was made from, and its downloads.

import { $, element, link, listed, post, save, showError } from "./common.js";
import { requestBody, sameInput } from "./file-input.js";
import { reportFrame } from "./frame.js";
import { inWords } from "./options.js";
import { state, update, watch } from "./store.js";

/** One request at a time. If the files or options change meanwhile, it is made again. */
async function makeReport() {
  if (state.scoring) return;
  update({ scoring: true, failure: {} });
  let input, answer;
  do {
    input = { files: state.files, options: state.options };
    answer = await post("report", requestBody(input));
  } while (state.files.length && !sameInput(input, state));
  update({ scoring: false });
  if (!state.files.length) return;
  if (answer.error) {
    const isShown = !state.reading && answer.error === state.found.error;
    if (!isShown) update({ failure: answer });
    return $(isShown ? "#columns-error" : "#report-error").focus();
  }
  update({ report: { ...answer, ...input }, recalibration: {} });
  $("#report h2").focus({ preventScroll: true });
  $("#report").scrollIntoView();
}

async function saveRecalibrated() {
  const { report } = state;
  if (state.recalibration.busy) return;
  update({ recalibration: { busy: true } });
  const { csv, ...recalibration } = await post("recalibrated", requestBody(report));
  if (report !== state.report) return;
  if (csv) save("recalibrated.csv", csv);
  update({ recalibration });
}

function download(name, kind, onclick) {
  return Object.assign(link(kind.toUpperCase(), onclick), { ariaLabel: `${name} as ${kind}` });
}

function drawReport() {
  const { files, options, html, tables, recalibrates } = state.report;
  const names = files.map(({ file, questions }) => (questions ? `${file.name} (outcomes only)` : file.name));
  const choices = inWords(options).join("; ") || "Default options";
  $("#made-from").replaceChildren("Made from ", element("b", {}, listed(names)), `. ${choices}.`);
  const items = Object.entries(tables).map(([name, kinds]) => [
    name,
    Object.entries(kinds).map(([kind, text]) => download(name, kind, () => save(`${name}.${kind}`, text))),
  ]);
  if (recalibrates) {
    items.push(["recalibrated probabilities", [download("recalibrated probabilities", "csv", saveRecalibrated)]]);
  }
  $("#tables").replaceChildren(...items.map(([name, links]) => element("li", {}, element("span", {}, name), ...links)));
  $("#report iframe").replaceWith(reportFrame(html));
  $("#report").hidden = false;
}

function drawProgress() {
  const outdated = Boolean(state.report) && !sameInput(state.report, state);
  $("#outdated").hidden = !outdated;
  $("#again").hidden = !state.files.length;
  $("#again").textContent = state.scoring ? "Scoring…" : "Make it again";
  $("#progress").innerHTML = state.scoring ? '<p class="busy">Scoring…</p>' : "";
}

function drawRecalibration() {
  const { busy, verdict, error } = state.recalibration;
  $("#recalibration").className = error ? "error" : "notice";
  showError($("#recalibration"), busy && "Recalibrating…", verdict && `Saved recalibrated.csv. ${verdict}`, error);
}

$("#upload").onsubmit = (event) => {
  event.preventDefault();
  makeReport();
};
$("#again").onclick = makeReport;
$("#back").onclick = () => $(state.files.length ? "#timing" : "#picker").focus();
$("#save").onclick = () => save("report.html", state.report.html);
$("#tables").onclick = ({ target }) => {
  if (!target.matches("button")) return;
  $(".menu").open = false;
  $(".menu summary").focus();
};

watch(["report"], drawReport);
watch(["report", "files", "options", "scoring"], drawProgress);
watch(["recalibration"], drawRecalibration);
watch(["files", "options"], () => update({ failure: {} }));
