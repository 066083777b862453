// Files to a report. They stay in the browser, and go with each request.

import { $, all, element, post, showError, showView } from "./common.js";
import { explained, fillShortcuts, offerRemedies, optionEntries } from "./options.js";

const form = $("#upload");
let chosen = []; // each a file, and whether it holds the questions
let running, inspecting, unreadable, downloads = [];

/** Start afresh with a file that the page made. The next one chosen replaces it. */
export async function scoreFile(file, toReport) {
  showView("files");
  form.reset();
  await (inspecting = choose([{ file, madeHere: true }]));
  if (toReport && !unreadable) await makeReport();
}

async function add(files) {
  if (!files.length) return;
  if (chosen[0]?.madeHere) await choose([]);
  const kept = chosen.filter(({ file }) => !files.some(({ name }) => name === file.name));
  const size = [...files, ...kept.map(({ file }) => file)].reduce((sum, f) => sum + f.size, 0);
  if (size > form.dataset.limit) return showError($("#files-error"), form.dataset.tooLarge);
  try {
    // A copy, because a browser refuses to send a file that has since been edited.
    for (const file of files) kept.push({ file: new File([await file.arrayBuffer()], file.name) });
  } catch {
    return showError($("#files-error"), "That cannot be opened. If it is a folder, zip it first.");
  }
  await choose(kept);
}

async function choose(files) {
  chosen = files;
  if (chosen.length === 1) chosen[0].questions = false;
  if (!chosen.length) form.reset();
  showError($("#files-error"));
  $("#chosen").replaceChildren(...chosen.map(listed));
  $("#no-file").hidden = chosen.length > 0;
  for (const stage of all("[data-needs-files]")) stage.hidden = !chosen.length;
  await inspect();
}

function listed(entry) {
  const { name, size } = entry.file;
  const remove = element("button", { type: "button", ariaLabel: `Remove ${name}` }, "Remove");
  remove.onclick = () => {
    inspecting = choose(chosen.filter((other) => other !== entry));
    $("#picker").focus();
  };
  const holds = element("select", { hidden: chosen.length < 2, ariaLabel: `What ${name} holds` });
  holds.append(new Option("Detect contents"), new Option("Outcomes only"));
  holds.selectedIndex = entry.questions ? 1 : 0;
  holds.onchange = () => {
    entry.questions = holds.selectedIndex === 1;
    inspecting = inspect();
  };
  const shown = size < 1e6 ? `${Math.ceil(size / 1e3)} kB` : `${(size / 1e6).toFixed(1)} MB`;
  return element("li", {}, element("b", {}, name), element("small", {}, shown), holds, remove);
}

/** Each request ends the one before it, which then has no answer. */
async function send(path, progress, words) {
  running?.abort();
  const { signal } = (running = new AbortController());
  if (!chosen.length) return;
  const body = new FormData();
  for (const { file, questions } of chosen) body.append(questions ? "questions" : "forecasts", file);
  for (const [name, value] of optionEntries()) body.append(name, value);
  progress.replaceChildren(element("p", { className: "busy" }, words));
  const shown = progress.firstChild;
  const answer = await post(path, body, signal);
  shown.remove();
  return signal.aborted ? undefined : answer;
}

async function inspect() {
  $("#outdated").hidden = false;
  showError($("#report-error"));
  const answer = await send("columns", $("#found"), "Reading…");
  if (!answer) return;
  unreadable = answer.error;
  showError($("#columns-error"), ...explained(answer));
  offerRemedies(answer);
  if (answer.columns === undefined) return;
  const focused = $("#columns :focus")?.id;
  $("#found").innerHTML = answer.found;
  $("#columns").innerHTML = answer.columns;
  if (focused) document.getElementById(focused)?.focus();
  fillShortcuts(answer.choices);
}

function link(properties, content, type) {
  downloads.push(URL.createObjectURL(new Blob([content], { type })));
  return { ...properties, href: downloads.at(-1) };
}

async function makeReport() {
  showError($("#report-error"));
  await inspecting;
  const answer = await send("report", $("#progress"), "Scoring…");
  if (!answer) return;
  if (answer.error && answer.error === unreadable) return $("#columns-error").focus();
  if (answer.error) return showError($("#report-error"), ...explained(answer));
  downloads.splice(0).forEach(URL.revokeObjectURL);
  Object.assign($("#save"), link({}, answer.html, "text/html"));
  $("#tables").replaceChildren(
    ...Object.entries(answer.tables).map(([name, kinds]) => {
      const links = Object.entries(kinds).map(([kind, text]) => {
        const properties = { download: `${name}.${kind}`, ariaLabel: `${name} as ${kind}` };
        return element("a", link(properties, text, "application/octet-stream"), kind.toUpperCase());
      });
      return element("li", {}, element("span", {}, name), ...links);
    }),
  );
  const frame = element("iframe", { title: "Report", src: "frame" });
  const handOver = () => frame.contentWindow.postMessage(answer.html, "*");
  frame.addEventListener("load", handOver, { once: true });
  $("#report").hidden = false;
  $("#outdated").hidden = true;
  $("#report iframe").replaceWith(frame);
  $("#report h2").focus({ preventScroll: true });
  $("#report").scrollIntoView();
}

$("#picker").onchange = ({ target }) => {
  inspecting = add([...target.files]);
  target.value = "";
};
$("#sample").onclick = async () => {
  await scoreFile(new File([await (await fetch("example.csv")).blob()], "example.csv"));
  $("#role-p")?.focus();
};
$("#back").onclick = () => $("#timing").focus();
form.onsubmit = (event) => {
  event.preventDefault();
  makeReport();
};
form.addEventListener("reading", () => (inspecting = inspect()));
form.addEventListener("change", () => ($("#outdated").hidden = false));

// A file may be dropped anywhere on the page.
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dropping", type === "dragover");
    if (type !== "drop") return;
    showView("files");
    inspecting = add([...event.dataTransfer.files]);
  });
}
