// The files in use: adding and removing them, and asking the server what is in them.

import { $, NO_ANSWER, RETRY, all, element, link, listed, post, showError, showView } from "./common.js";
import "./columns.js";
import "./file-errors.js";
import "./file-report.js";
import { requestBody, sameInput } from "./file-input.js";
import { onDropInFrame } from "./frame.js";
import { inWords, readingOptions } from "./options.js";
import { state, update, watch } from "./store.js";

const form = $("#upload");
const nameOf = ({ file }) => file.name;
let asked = state; // the input that the server was last asked to read
let request;

/** Start afresh with a file that the page made. The next one chosen replaces it. */
export function scoreFile(file) {
  showView("files");
  choose([]);
  choose([{ file, questions: false, madeHere: true }]);
}

/** Use these files, and forget each option that described one that has gone. */
function choose(files, arrival = {}) {
  const names = files.map(nameOf);
  const stays = (option) => (state.chosenFor[option] ?? []).every((name) => names.includes(name));
  const [options, forgotten] = [{}, {}];
  for (const [name, texts] of files.length ? Object.entries(state.options) : []) {
    (stays(name) ? options : forgotten)[name] = texts;
  }
  if (files.length === 1) files = [{ ...files[0], questions: false }];
  update({ files, options, ticking: null, arrival: { ...arrival, forgotten: inWords(forgotten) } });
}

async function add(files) {
  if (!files.length) return;
  const refuse = (error) => update({ arrival: { error } });
  const own = () => state.files.filter(({ madeHere }) => !madeHere);
  const size = [...files, ...own().map(({ file }) => file)].reduce((sum, file) => sum + file.size, 0);
  if (size > form.dataset.limit) return refuse(form.dataset.tooLarge);
  const copies = [];
  const repeated = [];
  try {
    for (const file of files) {
      // A copy, because a browser refuses to send a file that has since been edited.
      const copy = new File([await file.arrayBuffer()], file.name);
      const namesake = own().find((entry) => nameOf(entry) === file.name);
      if (namesake && (await sameBytes(copy, namesake.file))) repeated.push(file.name);
      else copies.push(copy);
    }
  } catch {
    return refuse("That cannot be opened. If it is a folder, zip it first.");
  }
  if (!own().length) choose([]);
  const taken = new Set(state.files.map(nameOf));
  const added = copies.map((original) => {
    const file = new File([original], freeName(original.name, taken));
    taken.add(file.name);
    return { file, original, questions: false };
  });
  choose([...state.files, ...added], { added: state.files.length ? added : [], repeated });
}

async function sameBytes(...files) {
  if (files[0].size !== files[1].size) return false;
  const [one, other] = await Promise.all(files.map(async (file) => new Uint8Array(await file.arrayBuffer())));
  return one.every((byte, place) => byte === other[place]);
}

/** "log.csv", or else "log (2).csv" and so on. */
function freeName(name, taken) {
  let free = name;
  for (let number = 2; taken.has(free); number += 1) {
    free = name.replace(/(\.\w+(\.gz)?)?$/, ` (${number})$&`);
  }
  return free;
}

function drawFiles() {
  $("#chosen").replaceChildren(...state.files.map(fileItem));
  $("#no-file").hidden = state.files.length > 0;
  for (const stage of all("[data-needs-files]")) stage.hidden = !state.files.length;
}

function fileItem(entry, place) {
  const { name, size } = entry.file;
  const remove = element("button", { type: "button", ariaLabel: `Remove ${name}` }, "Remove");
  remove.onclick = () => {
    choose(state.files.toSpliced(place, 1));
    $("#picker").focus();
  };
  const holds = element("select", { id: `holds-${place}`, ariaLabel: `What ${name} holds` });
  holds.append(new Option("Detect contents"), new Option("Outcomes only"));
  holds.hidden = state.files.length < 2;
  holds.selectedIndex = entry.questions ? 1 : 0;
  holds.onchange = () => choose(state.files.with(place, { ...entry, questions: holds.selectedIndex === 1 }));
  const shown = size < 1e6 ? `${Math.ceil(size / 1e3)} kB` : `${(size / 1e6).toFixed(1)} MB`;
  return element("li", {}, element("b", {}, name), element("small", {}, shown), holds, remove);
}

/** Say what became of the files that just came or went, and offer the other thing they may mean. */
function drawArrival() {
  const { added = [], repeated = [], forgotten = [], error } = state.arrival;
  const instead = (label, files) =>
    link(label, () => {
      choose(files);
      $("#picker").focus();
    });
  const earlier = state.files.slice(0, state.files.length - added.length);
  const lines = [];
  if (added.length) {
    const together = `Added ${listed(added.map(nameOf))}, to be read together with ${listed(earlier.map(nameOf))}. `;
    const renamed = added.filter(({ file, original }) => file.name !== original.name);
    if (renamed.length === added.length) {
      const newer = (entry) => added.find(({ original }) => original.name === nameOf(entry))?.original;
      const replaced = earlier.map((entry) => ({ ...entry, file: newer(entry) ?? entry.file }));
      lines.push([together, instead(`Replace ${listed(added.map(({ original }) => original.name))} instead`, replaced)]);
    } else {
      lines.push([together, instead(`Use only ${listed(added.map(nameOf))}`, added)]);
    }
  }
  if (repeated.length) lines.push([`Already here, with the same contents: ${listed(repeated)}.`]);
  if (forgotten.length) lines.push([`Unset, since a file that it was chosen for has gone: ${forgotten.join("; ")}.`]);
  showError($("#files-notice"), ...lines.map((parts) => element("p", {}, ...parts)));
  showError($("#files-error"), error);
}

/** Ask what is in the files, if they or the way to read them has changed. */
function readIfChanged() {
  const input = { files: state.files, options: readingOptions() };
  if (!sameInput(input, asked)) read((asked = input));
}

async function read(input) {
  request?.abort();
  if (!input.files.length) return update({ reading: false, found: {} });
  const { signal } = (request = new AbortController());
  update({ reading: true });
  let found = await post("columns", requestBody(input), signal);
  while (found.error === NO_ANSWER && !signal.aborted) {
    if (state.found.error !== NO_ANSWER) update({ reading: false, found });
    await new Promise((resume) => setTimeout(resume, RETRY));
    found = await post("columns", requestBody(input), signal);
  }
  if (!signal.aborted) update({ reading: false, found });
}

function drawFound() {
  $("#found").innerHTML = state.reading ? '<p class="busy">Reading…</p>' : (state.found.found ?? "");
}

/** The list of files may be far above, so the cursor goes to it. */
async function takeDropped(files) {
  showView("files");
  await add(files);
  $("#picker").focus({ preventScroll: true });
  form.scrollIntoView();
}

$("#picker").onchange = ({ target }) => {
  add([...target.files]);
  target.value = "";
};
$("#sample").onclick = async () => {
  scoreFile(new File([await (await fetch("example.csv")).blob()], "example.csv"));
  $("#make").focus({ preventScroll: true });
};

// A file may be dropped anywhere on the page.
for (const type of ["dragover", "dragleave", "drop"]) {
  addEventListener(type, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    document.body.classList.toggle("dropping", type === "dragover");
    if (type === "drop") takeDropped([...event.dataTransfer.files]);
  });
}
onDropInFrame(takeDropped);

watch(["files"], drawFiles);
watch(["arrival"], drawArrival);
watch(["reading", "found"], drawFound);
watch(["files", "options"], readIfChanged);
