// The calculator: its controls, its result and its report, each drawn from the store.

import { $, NO_ANSWER, RETRY, all, element, listed, post, save, showError, showView } from "./common.js";
import { requestBody } from "./file-input.js";
import { reportFrame } from "./frame.js";
import { EXAMPLE, drawGrid, drawWorking, focusCell, grid } from "./grid.js";
import { EMPTY, canRedo, canUndo, change, redo, start, undo } from "./history.js";
import { tell, warn } from "./messages.js";
import { showsExample, withColumns } from "./paste.js";
import { state, update, watch } from "./store.js";

const PAUSE = 600; // ms before an error shows, since "0." is only half typed
const NOTHING_SCORED = "There is nothing to report until a forecast is scored.";
const reportView = $("[data-view=calculator-report]");
let waiting = false;
let reported; // what was typed when the report on show was asked for

/** The server's answer for what is typed. One that it has already given outlasts its stopping. */
async function ask() {
  const { typed, answer } = state;
  if (answer.typed === typed && answer.file) return answer;
  return { ...(await post("calculate", JSON.stringify(typed))), typed };
}

function drawControls() {
  const untouched = showsExample() && !state.typed.columns.length;
  $(".calculator").classList.toggle("untouched", untouched);
  $("#undo").hidden = $("#redo").hidden = !canUndo() && !canRedo();
  $("#undo").ariaDisabled = !canUndo();
  $("#redo").ariaDisabled = !canRedo();
  $("#download").hidden = untouched;
  for (const box of all("[name=columns]", $("#more"))) box.checked = state.typed.columns.includes(box.value);
  $("#grid-reference").value = state.typed.reference;
  $("#grid-at").value = state.typed.at;
  if (state.typed.columns.length || state.typed.reference || state.typed.at) $("#more").open = true;
  tell("");
}

/** One request at a time, and only the answer for what is now typed is shown. */
async function calculate() {
  if (waiting) return;
  waiting = true;
  const late = setTimeout(() => update({ stale: true }), PAUSE);
  const answer = await ask();
  clearTimeout(late);
  waiting = false;
  if (answer.typed !== state.typed) return calculate();
  if (!answer.error) return update({ answer, stale: false });
  const ifCurrent = (action) => () => answer.typed === state.typed && action();
  update({ stale: true });
  setTimeout(ifCurrent(() => update({ answer })), PAUSE);
  if (answer.error === NO_ANSWER) setTimeout(ifCurrent(calculate), RETRY);
}

function drawAnswer() {
  const { error, remedies = [], rows = {}, score, result, steps } = state.answer;
  const actions = {};
  const [number, mistake] = Object.entries(rows).find(([, row]) => row.error) ?? [];
  if (mistake) actions[`Go to row ${number}`] = () => focusCell(number - 1, mistake.column);
  for (const { label, change: choices, columns } of remedies) {
    actions[label] = () => {
      change({ ...choices, columns: withColumns(columns) });
      focusCell(number - 1, columns[0] ?? "p");
    };
  }
  warn(error, actions);
  $("#running-score").textContent = score ?? "–";
  $("#result").innerHTML = result ?? "";
  $("#steps").innerHTML = steps ?? "";
  drawWorking(rows);
}

/** The report is made anew whenever it is opened on other rows or choices, so it is never out of date. */
async function drawReport() {
  if (reportView.hidden || reported === state.typed) return;
  const asked = (reported = state.typed);
  const holder = $("#grid-report");
  showError($("#grid-report-error"));
  $("#save-grid-report").hidden = true;
  holder.replaceChildren(element("p", { className: "busy", role: "status" }, "Making the report…"));
  const { html, error } = await requestReport();
  if (asked !== reported) return;
  if (error) {
    reported = undefined;
    holder.replaceChildren();
    showError($("#grid-report-error"), error);
    if (error === NO_ANSWER) setTimeout(drawReport, RETRY);
    return;
  }
  holder.replaceChildren(reportFrame(html));
  Object.assign($("#save-grid-report"), { hidden: false, onclick: () => save("report.html", html) });
}

async function requestReport() {
  const { file, options, score, error } = await ask();
  if (!score) return { error: error ?? NOTHING_SCORED };
  const files = [{ file: new File([file.text], file.name) }];
  const lists = Object.fromEntries(Object.entries(options).map(([name, text]) => [name, [text]]));
  return post("report", requestBody({ files, options: lists }));
}

/** Save the file that is scored, and name any unticked column whose text it leaves out. */
async function download() {
  const { file, error } = await ask();
  if (!file) return tell(`Nothing was downloaded: ${error}`);
  save(file.name, file.text);
  const unticked = all("[name=columns]:not(:checked)", $("#more"));
  const filled = unticked.filter(({ value }) => state.typed.rows.some((row) => row[value]?.trim()));
  const labels = filled.map((box) => `“${box.closest("label").textContent.trim()}”`);
  if (labels.length) tell(`The file leaves out what you typed under ${listed(labels)}. Tick a column to include it.`);
}

/** Undo or redo, and take the cursor to the row that it changed if it was in the grid. */
function travel(direction) {
  const input = document.activeElement.closest("#grid input");
  const before = state.typed.rows;
  const step = direction();
  if (!step || !input || !(step.removed || step.rows.length)) return;
  const [old, now] = [before, state.typed.rows].map((rows) => rows[step.first] ?? {});
  const changed = Object.keys({ ...old, ...now }).find((name) => old[name] !== now[name]);
  focusCell(Math.min(step.first, grid.children.length - 1), changed ?? input.name);
}

document.addEventListener("keydown", (event) => {
  if (!(event.ctrlKey || event.metaKey) || event.altKey || $("[data-view=calculator]").hidden) return;
  const key = event.key.toLowerCase();
  if (key === "z") travel(event.shiftKey ? redo : undo);
  else if (key === "y" && event.ctrlKey) travel(redo);
  else return;
  event.preventDefault();
});

// A choice brings the columns that it needs, and goes when they do.
$("#more").onchange = ({ target: { name, value, checked } }) => {
  const isCheckpoint = (at) => /^\d/.test(at);
  if (name === "reference") {
    change({ reference: value, columns: withColumns([value]) });
  } else if (name === "at") {
    change({ at: value, columns: withColumns(isCheckpoint(value) ? ["time", "closes"] : []) });
  } else if (checked) {
    change({ columns: withColumns([value]), reference: value === "benchmark" ? value : state.typed.reference });
  } else {
    change({
      columns: state.typed.columns.filter((column) => column !== value),
      reference: state.typed.reference === value ? "" : state.typed.reference,
      at: isCheckpoint(state.typed.at) && ["time", "closes"].includes(value) ? "" : state.typed.at,
    });
  }
};

$("#clear").onclick = () => {
  change({ rows: [] });
  focusCell(0, "p");
};
$("#example").onclick = () => change({ ...EMPTY, rows: EXAMPLE });
$("#undo").onclick = () => travel(undo);
$("#redo").onclick = () => travel(redo);
$("#download").onclick = download;
$("#to-report").onclick = async () => {
  const answer = await ask();
  if (answer.score) {
    showView("calculator-report");
    return $("h1", reportView).focus();
  }
  if (answer.typed !== state.typed) return;
  update({ answer });
  if (!answer.error) tell(NOTHING_SCORED);
  $("[aria-invalid=true]", grid)?.focus();
};
$("#to-grid").onclick = () => {
  showView("calculator");
  $("#to-report").focus();
};

addEventListener("hashchange", drawReport);
for (const draw of [drawGrid, drawControls, calculate, drawReport]) watch(["typed"], draw);
watch(["answer"], drawAnswer);
watch(["stale"], () => $(".calculator").classList.toggle("stale", state.stale));
watch(["saved"], () => ($("#unsaved").hidden = state.saved));
start({ ...EMPTY, rows: EXAMPLE });
