// The grid, drawn from the store. It only moves text about: the server reads and scores every cell.

import { $, all, showError } from "./common.js";
import { change, leaveCell } from "./history.js";
import { state } from "./store.js";

export const grid = $("#grid");
export const MOST_ROWS = Number(grid.dataset.mostRows);
export const EXAMPLE = JSON.parse(grid.dataset.example);
const BLANK = {};
const [BASIC_WIDTH, COLUMN_WIDTH] = [490, 100]; // px
let width = 0;

const inputs = (line) => (line.inputs ??= all("input", line));
export const shownColumns = () => ["question", "p", "outcome", ...state.typed.columns];

/** The row, from 0, and the column of an input. */
export const place = (input) => [input.closest("li").dataset.number - 1, input.name];

export function focusCell(row, column) {
  const input = grid.children[row] && $(`[name=${column}]`, grid.children[row]);
  input?.focus();
  input?.select();
}

/** The rows with some cells of one replaced. Rows that are missing above it are blank. */
export function withCells(rows, row, cells) {
  const padded = Array.from({ length: Math.max(rows.length, row + 1) }, (_, at) => rows[at] ?? BLANK);
  return padded.with(row, { ...padded[row], ...cells });
}

function addLine() {
  const line = $("#line").content.firstElementChild.cloneNode(true);
  const number = (line.dataset.number = grid.children.length + 1);
  $(".problem", line).id = `problem-${number}`;
  for (const input of inputs(line)) {
    input.ariaLabel = `${input.dataset.label}, row ${number}`;
    input.setAttribute("aria-describedby", `problem-${number}`);
  }
  grid.append(line);
}

/** Show the rows and one empty line. Only those that changed are touched, so 500 stay quick. */
export function drawGrid() {
  const length = Math.min(state.typed.rows.length + 1, MOST_ROWS);
  const focused = grid.contains(document.activeElement) && document.activeElement;
  while (grid.children.length < length) addLine();
  while (grid.children.length > length) grid.lastElementChild.remove();
  [...grid.children].forEach((line, number) => {
    const row = state.typed.rows[number] ?? BLANK;
    if (line.row === row) return;
    line.row = row;
    for (const input of inputs(line)) {
      const text = row[input.name] ?? "";
      if (input.value !== text) input.value = text;
    }
  });
  if (focused && !focused.isConnected) focusCell(length - 1, focused.name || "p");
  const columns = state.typed.columns.join(" ");
  if ($(".calculator").dataset.columns !== columns) $(".calculator").dataset.columns = columns;
  $(".calculator").classList.toggle("extended", state.typed.columns.length > 0);
  fitColumns();
}

/** Put the optional columns beside the others if there is room, and else under them. */
function fitColumns() {
  const { length } = state.typed.columns;
  $(".calculator").classList.toggle("beside", length > 0 && width >= BASIC_WIDTH + length * COLUMN_WIDTH);
}

/** Show what the server said of each row, by its number: the working, a note or a mistake. */
export function drawWorking(rows) {
  for (const line of grid.children) {
    const told = rows[line.dataset.number] ?? {};
    if (line.told === JSON.stringify(told)) continue;
    line.told = JSON.stringify(told);
    const { sum, score, share, note, happened, error, column } = told;
    $(".sum", line).textContent = sum ?? "";
    $(".note", line).textContent = note ?? "";
    $("b", line).textContent = score ?? "";
    Object.assign($("progress", line), { value: share ?? 0, hidden: !score });
    line.dataset.happened = happened ?? "";
    // An update may leave the outcome to another row of its question.
    $("[name=outcome]", line).placeholder = { true: "yes", false: "no" }[happened] ?? "yes / no";
    showError($(".problem", line), error);
    for (const input of inputs(line)) input.ariaInvalid = input.name === column;
  }
}

function removeRow(row, column) {
  if (row < state.typed.rows.length) change({ rows: state.typed.rows.toSpliced(row, 1) });
  focusCell(Math.min(row, grid.children.length - 1), column);
}

/** Go to the next cell. The next row's question is passed over if this row has none. */
function advance(row, column) {
  const columns = shownColumns();
  const next = columns[columns.indexOf(column) + 1];
  if (next) focusCell(row, next);
  else focusCell(row + 1, state.typed.rows[row]?.question ? "question" : "p");
}

new ResizeObserver(([{ contentRect }]) => {
  if (width === contentRect.width) return;
  width = contentRect.width;
  requestAnimationFrame(fitColumns);
}).observe(grid);

grid.addEventListener("input", ({ target }) => {
  const [row, column] = place(target);
  change({ rows: withCells(state.typed.rows, row, { [column]: target.value }) }, target);
});

grid.addEventListener("focusout", leaveCell);

// Text that is too long for its cell shows whole under the pointer.
grid.addEventListener("mouseover", ({ target }) => {
  if (target.matches("input")) target.title = target.scrollWidth > target.clientWidth ? target.value : "";
});

grid.addEventListener("keydown", (event) => {
  if (!event.target.matches("input") || event.isComposing) return;
  const [row, column] = place(event.target);
  if (event.key === "ArrowUp") focusCell(row - 1, column);
  else if (event.key === "ArrowDown") focusCell(row + 1, column);
  else if (event.key === "Enter") advance(row, column);
  else if (event.key === "Delete" && event.shiftKey) removeRow(row, column);
  else return;
  event.preventDefault();
});

grid.addEventListener("click", ({ target }) => {
  if (!target.matches("button")) return;
  const line = target.closest("li");
  const [row] = place($("input", line));
  if (target.matches(".remove")) return removeRow(row, "p");
  const wasYes = line.row.outcome === "yes" || (line.row.outcome !== "no" && line.dataset.happened === "true");
  change({ rows: withCells(state.typed.rows, row, { outcome: wasYes ? "no" : "yes" }) });
});
