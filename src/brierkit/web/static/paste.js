// Pasting into the grid. The server reads the text, and this decides only where its rows go.

import { $, all, post } from "./common.js";
import { scoreFile } from "./files.js";
import { EXAMPLE, MOST_ROWS, focusCell, grid, place, shownColumns, withCells } from "./grid.js";
import { change, isFilled, leaveCell, undo } from "./history.js";
import { tell } from "./messages.js";
import { state } from "./store.js";

const counted = ({ length }) => `${length} ${length === 1 ? "row" : "rows"}`;
const isOwn = (row) => !EXAMPLE.some(({ question }) => question === row.question);

export const showsExample = () => JSON.stringify(state.typed.rows) === JSON.stringify(EXAMPLE);

/** These optional columns with those that are shown, in the grid's order. */
export function withColumns(names) {
  const offered = all("[name=columns]", $("#more")).map(({ value }) => value);
  return offered.filter((name) => names.includes(name) || state.typed.columns.includes(name));
}

/** Change the state unless that would make too many rows, and say whether it did. */
function changeIfRoom(changes) {
  const { length } = changes.rows;
  if (length <= MOST_ROWS) change(changes);
  else tell(`Nothing was pasted: that makes ${length} rows, and the grid holds ${MOST_ROWS}. For more, use “Score a file”.`);
  return length <= MOST_ROWS;
}

/** Put a table's rows in place of `count` rows from `top`. What is left of the example goes too. */
function placeRows(answer, top, count) {
  const above = state.typed.rows.slice(0, top).filter(isOwn);
  const replaced = state.typed.rows.slice(top, top + count).filter(isOwn).filter(isFilled);
  const below = state.typed.rows.slice(top + count).filter(isOwn);
  const rows = [...above, ...answer.rows, ...below];
  const hadExample = !state.typed.rows.every(isOwn);
  const isNew = answer.columns.includes("benchmark") && !state.typed.columns.includes("benchmark");
  const reference = isNew ? "benchmark" : state.typed.reference;
  if (!changeIfRoom({ rows, columns: withColumns(answer.columns), reference })) return;
  focusCell(above.length, "question");
  document.activeElement.setSelectionRange?.(0, 0); // so that a stray key overwrites nothing
  const addInstead = () => {
    undo();
    placeRows(answer, state.typed.rows.length, 0);
  };
  const said = `Pasted ${counted(answer.rows)}${replaced.length ? ` in place of ${replaced.length}` : ""}.`;
  const remarks = hadExample ? ["The example is gone.", ...answer.remarks] : answer.remarks;
  tell([said, ...remarks].join(" "), replaced.length ? { "Keep both": addInstead } : {});
}

/** Put cells down and to the right from the cursor, as a spreadsheet does. */
function placeCells(cells, row, column) {
  let [rows, top] = showsExample() ? [[], 0] : [state.typed.rows, row];
  const columns = shownColumns().slice(shownColumns().indexOf(column));
  if (cells.some((texts) => texts.slice(columns.length).some(Boolean))) {
    return tell("Nothing was pasted: that has no column of chances, and is too wide to go here.");
  }
  if (top + cells.length > MOST_ROWS) return changeIfRoom({ rows: Array(top + cells.length) });
  cells.forEach((texts, down) => {
    const named = texts.slice(0, columns.length).map((text, across) => [columns[across], text]);
    rows = withCells(rows, top + down, Object.fromEntries(named));
  });
  change({ rows });
  focusCell(top, column);
}

/** A whole table replaces the rows, unless it is pasted under them. A few lines overwrite as many. */
async function pasteTable(text, input) {
  const [row, column] = input ? place(input) : [state.typed.rows.length, "question"];
  const answer = await post("paste", text);
  if (answer.error) return tell(`Nothing was pasted: ${answer.error}`);
  if (answer.file) return scoreFile(new File([`${text}\n`], "pasted.txt"));
  if (answer.cells) return placeCells(answer.cells, row, column);
  const isWhole = answer.header || (answer.rows.length > 1 && (row === 0 || !input));
  const isUnder = input && row >= state.typed.rows.length;
  if (isWhole && !isUnder) placeRows(answer, 0, state.typed.rows.length);
  else placeRows(answer, row, answer.rows.length);
}

/** One line goes into its cell as usual, and is spread over the row if it is a whole forecast. */
async function pasteLine(text, input) {
  const [row] = place(input);
  leaveCell();
  await new Promise((done) => document.addEventListener("input", done, { once: true }));
  const inOneCell = state.typed;
  const answer = await post("paste", text);
  if (!answer.rows?.[0].outcome || state.typed !== inOneCell) return;
  undo();
  placeRows(answer, row, 1);
}

document.addEventListener("paste", (event) => {
  if ($("[data-view=calculator]").hidden) return;
  const text = event.clipboardData.getData("text/plain");
  const input = grid.contains(event.target) && event.target.matches("input") ? event.target : null;
  if (!text.trim()) return;
  if (!input || /[\t\n\r]/.test(text.trim())) {
    event.preventDefault();
    pasteTable(text, input);
  } else if (/[,;|]/.test(text)) {
    pasteLine(text, input);
  }
});
