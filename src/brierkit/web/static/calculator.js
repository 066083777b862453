// The calculator: its controls, its result and its report, each drawn from the store.

import { $, NO_ANSWER, RETRY, all, element, post, save, showError, showView } from "./common.js";
import { reportFrame } from "./frame.js";
import { EXAMPLE, drawGrid, drawWorking, focusCell, grid } from "./grid.js";
import { tell, warn } from "./messages.js";
import { showsExample, withColumns } from "./paste.js";
import { EMPTY, canRedo, canUndo, change, redo, saved, start, state, subscribe, undo } from "./store.js";

const PAUSE = 600; // ms before an error shows, since "0." is only half typed
const reportView = $("[data-view=calculator-report]");
let waiting = false;
let reported; // the state that the report shows

const ask = () => post("calculate", JSON.stringify(state));

function drawControls() {
  const untouched = showsExample() && !state.columns.length;
  $(".calculator").classList.toggle("untouched", untouched);
  $("#undo").hidden = $("#redo").hidden = !canUndo() && !canRedo();
  $("#undo").ariaDisabled = !canUndo();
  $("#redo").ariaDisabled = !canRedo();
  $("#download").hidden = untouched;
  for (const box of all("[name=columns]", $("#more"))) box.checked = state.columns.includes(box.value);
  $("#grid-reference").value = state.reference;
  $("#grid-at").value = state.at;
  if (state.columns.length || state.reference || state.at) $("#more").open = true;
  tell(saved ? "" : "This browser is not keeping your rows. Download them before you leave.");
}

/** One request at a time, and only the answer for the present state is shown. */
async function calculate() {
  if (waiting) return;
  const asked = state;
  waiting = true;
  const answer = await ask();
  waiting = false;
  if (asked !== state) return calculate();
  const ifCurrent = (action) => () => asked === state && action();
  $(".calculator").classList.toggle("stale", Boolean(answer.error));
  if (!answer.error) return drawAnswer(answer);
  setTimeout(ifCurrent(() => drawAnswer(answer)), PAUSE);
  if (answer.error === NO_ANSWER) setTimeout(ifCurrent(calculate), RETRY);
}

function drawAnswer({ error, remedies = [], rows = {}, score, result, steps }) {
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

/** The report is made anew whenever it is opened on another state, so it is never out of date. */
async function drawReport() {
  if (reportView.hidden || reported === state) return;
  const asked = (reported = state);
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
  if (!score) return { error: error ?? "There is nothing to report until a forecast is scored." };
  const body = new FormData();
  body.append("forecasts", new File([file.text], file.name));
  try {
    const reply = await fetch(`api/report?${new URLSearchParams(options)}`, { method: "POST", body });
    return reply.ok ? { html: await reply.text() } : await reply.json();
  } catch {
    return { error: NO_ANSWER };
  }
}

/** Undo or redo, and take the cursor to the row that it changed if it was in the grid. */
function travel(direction) {
  const input = document.activeElement.closest("#grid input");
  const before = state.rows;
  const step = direction();
  if (!step || !input || !(step.removed || step.rows.length)) return;
  const [old, now] = [before, state.rows].map((rows) => rows[step.first] ?? {});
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
    change({ columns: withColumns([value]), reference: value === "benchmark" ? value : state.reference });
  } else {
    change({
      columns: state.columns.filter((column) => column !== value),
      reference: state.reference === value ? "" : state.reference,
      at: isCheckpoint(state.at) && ["time", "closes"].includes(value) ? "" : state.at,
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
$("#download").onclick = async () => {
  const { file, error } = await ask();
  if (file) save(file.name, file.text);
  else tell(error);
};
$("#to-report").onclick = async () => {
  const answer = await ask();
  if (answer.score) {
    showView("calculator-report");
    return $("h1", reportView).focus();
  }
  drawAnswer(answer);
  if (!answer.error) tell("There is nothing to report until a forecast is scored.");
  $("[aria-invalid=true]", grid)?.focus();
};
$("#to-grid").onclick = () => {
  showView("calculator");
  $("#to-report").focus();
};

addEventListener("hashchange", drawReport);
for (const listener of [drawGrid, drawControls, calculate, drawReport]) subscribe(listener);
start({ ...EMPTY, rows: EXAMPLE });
