// The grid. It only moves text about: the server reads and scores every cell.

import { $, all, post, showError } from "./common.js";
import { scoreFile } from "./files.js";

const grid = $("#grid");
const example = JSON.parse(grid.dataset.example);
const BLANK = ["", "", ""];
const PAUSE = 600; // ms before an error shows, since "0." is only half typed
let previous, edits = 0, waiting = false;

const inputs = (line) => (line.inputs ??= all("input", line));
const rows = () => [...grid.children].map((line) => inputs(line).map((input) => input.value));
const filled = (row) => row.some((cell) => cell.trim());

function place(input) {
  const line = input.closest("li");
  return [[...grid.children].indexOf(line), inputs(line).indexOf(input)];
}

function focusCell(row, column) {
  const input = grid.children[row] && inputs(grid.children[row])[column];
  input?.focus();
  input?.select();
}

function addLine(row) {
  const line = $("#line").content.firstElementChild.cloneNode(true);
  const number = (line.dataset.number = grid.children.length + 1);
  $(".problem", line).id = `problem-${number}`;
  inputs(line).forEach((input, column) => {
    input.value = row[column] ?? "";
    input.ariaLabel = `${input.dataset.label}, row ${number}`;
    input.setAttribute("aria-describedby", `problem-${number}`);
  });
  grid.append(line);
}

function setRows(content) {
  grid.replaceChildren();
  (content.length ? content : [BLANK]).forEach(addLine);
  edited();
}

function replaceRows(content) {
  previous = rows();
  setRows(content);
  $("#undo").hidden = false;
}

function edited() {
  if (inputs(grid.lastElementChild).some(({ value }) => value.trim())) addLine(BLANK);
  try {
    sessionStorage.setItem("rows", JSON.stringify(rows()));
  } catch {} // a browser may refuse storage
  edits += 1;
  if (!waiting) calculate();
}

/** One request at a time, and only the answer to the latest edit is shown. */
async function calculate() {
  const asked = edits;
  waiting = true;
  const answer = await post("calculate", JSON.stringify({ rows: rows() }));
  waiting = false;
  if (asked !== edits) return calculate();
  $(".calculator").classList.toggle("stale", Boolean(answer.error));
  if (answer.error) setTimeout(() => asked === edits && show(answer), PAUSE);
  else show(answer);
}

function show(answer) {
  showError($("#grid-error"), answer.error);
  $("#running-score").textContent = answer.score ?? "–";
  $("#result").innerHTML = answer.result ?? "";
  $("#steps").innerHTML = answer.steps ?? "";
  [...grid.children].forEach((line, row) => {
    const told = answer.rows?.[row] ?? {};
    if (line.told === JSON.stringify(told)) return; // redrawing every row would slow a long grid
    line.told = JSON.stringify(told);
    const { sum, score, share, note, happened, error, column } = told;
    $(".sum", line).textContent = sum ?? note ?? "";
    $("b", line).textContent = score ?? "";
    Object.assign($("progress", line), { value: share ?? 0, hidden: !score });
    line.dataset.happened = happened ?? "";
    showError($(".problem", line), error);
    inputs(line).forEach((input, at) => (input.ariaInvalid = at === column));
  });
}

function removeLine(row, column) {
  replaceRows(rows().toSpliced(row, 1));
  focusCell(Math.min(row, grid.children.length - 1), column);
}

grid.addEventListener("input", edited);

grid.addEventListener("keydown", (event) => {
  if (!event.target.matches("input") || event.isComposing) return;
  const [row, column] = place(event.target);
  if (event.key === "ArrowUp") focusCell(row - 1, column);
  else if (event.key === "ArrowDown") focusCell(row + 1, column);
  else if (event.key === "Enter" && column < 2) focusCell(row, column + 1);
  else if (event.key === "Enter") focusCell(row + 1, rows()[row][0] ? 0 : 1);
  else if (event.key === "Delete" && event.shiftKey) removeLine(row, column);
  else return;
  event.preventDefault();
});

grid.addEventListener("click", ({ target }) => {
  if (!target.matches("button")) return;
  const line = target.closest("li");
  const outcome = inputs(line)[2];
  if (target.matches(".remove")) return removeLine(place(outcome)[0], 1);
  outcome.value = line.dataset.happened === "true" ? "no" : "yes";
  line.dataset.happened = outcome.value === "yes";
  line.told = undefined;
  edited();
});

grid.addEventListener("paste", async (event) => {
  const text = event.clipboardData.getData("text/plain");
  if (!/[\t\n]/.test(text.trim())) return;
  event.preventDefault();
  const [row, column] = place(event.target);
  const answer = await post("paste", text);
  if (answer.file) return scoreFile(new File([text], "pasted.txt"));
  if (answer.error) return showError($("#grid-error"), answer.error);
  const width = Math.max(...answer.rows.map((cells) => cells.length));
  const first = width === 1 ? column : (answer.first ?? 0);
  // What is left of the example must not be scored as the user's own.
  const untouched = String(rows().filter(filled)) === String(example);
  const [content, top] = untouched ? [[], 0] : [rows(), row];
  answer.rows.forEach((cells, down) => {
    content[top + down] = (content[top + down] ?? BLANK).map((old, at) =>
      at >= first && at < first + width ? (cells[at - first] ?? "") : old,
    );
  });
  replaceRows(content);
  focusCell(top, first);
});

$("#clear").onclick = () => {
  replaceRows([]);
  focusCell(0, 1);
};
$("#example").onclick = () => replaceRows(example);
$("#undo").onclick = () => replaceRows(previous);
$("#to-report").onclick = () => {
  const quoted = (row) => row.map((cell) => `"${cell.replaceAll('"', '""')}"`);
  const lines = [["title", "p", "outcome"], ...rows().filter(filled).map(quoted)];
  scoreFile(new File([lines.join("\n")], "forecasts.csv"), true);
};

function remembered() {
  try {
    return JSON.parse(sessionStorage.getItem("rows"));
  } catch {}
}

setRows(remembered() ?? example);
