// An error about the files, with the controls that can mend it and the readings to choose from.

import { $, all, element, link, showError } from "./common.js";
import { inWords, isReading, lines, offer, setOptions, withRoles } from "./options.js";
import { state, watch } from "./store.js";

const SHOWN_LINES = 3;

/** An answer's error: its first lines, the rest folded away, and any readings. */
function explained({ error, controls = [], readings = [] }) {
  const said = lines(error ?? "").map((line) => element("p", {}, ...linked(line.trim(), controls)));
  if (said.length > SHOWN_LINES + 1) {
    const rest = said.splice(SHOWN_LINES);
    said.push(element("details", {}, element("summary", {}, `${rest.length} more`), ...rest));
  }
  if (readings.length) {
    const legend = element("legend", {}, readings.length > 1 ? "Which is right?" : "Is this right?");
    said.push(element("fieldset", { className: "readings" }, legend, ...readings.map(readingButton)));
  }
  return said;
}

function readingButton({ label, options }) {
  const changes = {};
  for (const [name, value] of Object.entries(options)) changes[name] = value ? [value].flat().map(String) : [];
  const onclick = () => {
    const chosen = { ...changes };
    for (const name of Object.keys(changes).filter((name) => Array.isArray(options[name]))) {
      chosen[name] = name === "columns" ? withRoles(changes[name]) : [...(state.options[name] ?? []), ...changes[name]];
    }
    $("#make").focus({ preventScroll: true });
    setOptions(chosen);
  };
  const settings = element("small", {}, inWords(changes).join("; "));
  return element("button", { type: "button", className: "reading", onclick }, label, settings);
}

/** Each control that a line names becomes a link to it. */
function linked(line, controls) {
  return line.split(/(“[^”]*”)/).map((part) => {
    const control = controls.find(({ text }) => text === part);
    return control ? link(part, () => reveal(control)) : part;
  });
}

function reveal({ name, role }) {
  const nearest = $(`#role-${role}, #sheets:not([hidden]) [data-sets="${name}"]`);
  const control = nearest ?? $(`#upload [name="${name}"]`) ?? $("#holds-1") ?? $("#picker");
  control.closest("details")?.setAttribute("open", "");
  control.focus();
}

/** The controls that an error names appear beside it, and stay while they are in use. */
function drawReadingError() {
  const { controls = [] } = state.found;
  const hasOwnList = ({ name, role }) => role || (name === "sheet" && !$("#sheets").hidden);
  const named = controls.filter((control) => !hasOwnList(control)).map(({ name }) => name);
  const inUse = all("#remedies [name]").map(({ name }) => name).filter((name) => state.options[name]?.length);
  showError($("#columns-error"), ...(state.reading ? [] : explained(state.found)));
  offer($("#remedies"), [...new Set([...named.filter(isReading), ...inUse])]);
}

watch(["found", "reading"], drawReadingError);
watch(["failure"], () => showError($("#report-error"), ...explained(state.failure)));
