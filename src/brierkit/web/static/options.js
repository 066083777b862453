// The options' controls. Several may stand for one option, since each is drawn from the store.

import { $, all, element } from "./common.js";
import { entries } from "./file-input.js";
import { state, update, watch } from "./store.js";

const form = $("#upload");
const ROLES = JSON.parse(form.dataset.roles);
const NAME_COLUMNS = ["by", "reference", "forecaster"]; // or name something else in the files
const field = (name) => $(`#options [name="${name}"]`);
const labelOf = (control) => $("span", control.closest("label")).textContent;
const valuesOf = (name) => state.options[name] ?? [];
export const isReading = (name) => Boolean(field(name)?.closest("[data-reading]"));
export const lines = (text) => text.split(/\r?\n/).filter((line) => line.trim());

export function readingOptions() {
  return Object.fromEntries(Object.entries(state.options).filter(([name]) => isReading(name)));
}

/** Give some options new lists of texts. An empty list is the default. */
export function setOptions(changes) {
  const chosenFor = { ...state.chosenFor };
  for (const name of Object.keys(changes)) {
    if (isReading(name) || NAME_COLUMNS.includes(name)) chosenFor[name] = state.files.map(({ file }) => file.name);
  }
  update({ options: { ...state.options, ...changes }, chosenFor });
}

/** The option `columns`, with these ROLE=COLUMN texts in place of any for the same roles. */
export function withRoles(texts) {
  const role = (text) => text.split("=")[0];
  return [...valuesOf("columns").filter((old) => !texts.map(role).includes(role(old))), ...texts];
}

/** Each option's value as its control shows it, such as "Timing: Last forecast". */
export function inWords(options) {
  return entries(options).map(([name, text]) => {
    if (name === "columns") {
      const [, role, column] = text.match(/([^=]*)=?(.*)/);
      return `${ROLES[role] ?? role}: ${column || "None"}`;
    }
    const select = $(`[data-sets~="${name}"]`);
    const choice = select && all("option:not(.custom)", select).find((one) => one.value === text);
    if (choice && optionSetBy(choice) === name) return `${labelOf(select)}: ${choice.text}`;
    return field(name).type === "checkbox" ? labelOf(field(name)) : `${labelOf(field(name))}: ${text}`;
  });
}

/** Have a copy of each of these options' controls in a place, and no others. */
export function offer(place, names) {
  for (const control of all("[name]", place)) {
    if (!names.includes(control.name) && control !== document.activeElement) control.closest("label").remove();
  }
  for (const name of names.filter((name) => !$(`[name="${name}"]`, place))) {
    place.append(field(name).closest("label").cloneNode(true));
    drawControl($(`[name="${name}"]`, place));
  }
}

function drawControl(control) {
  if (control.type === "checkbox") control.checked = valuesOf(control.name).length > 0;
  else control.value = valuesOf(control.name).join("\n");
}

// A shortcut is a list of the usual values of the options that it `sets`.

const setBy = (select) => select.dataset.sets.split(" ");
const optionSetBy = (choice) => choice.dataset.option ?? setBy(choice.closest("select"))[0];

function drawShortcut(select) {
  $(".custom", select)?.remove();
  const value = setBy(select).flatMap(valuesOf).join(", ");
  select.value = value;
  if (select.selectedIndex < 0) select.append(element("option", { className: "custom", value, selected: true }, value));
}

/** Offer the values that these files allow, under headings. */
function drawChoices() {
  for (const select of all("[data-sets]")) {
    for (const group of all("optgroup", select)) group.remove();
    for (const [label, values] of Object.entries(state.found.choices?.[select.id] ?? {})) {
      const choices = values.map((value) => new Option(value, value));
      if (choices.length) select.append(element("optgroup", { label }, ...choices));
    }
    drawShortcut(select);
  }
  $("#sheets").hidden = all("#sheet optgroup option").length < 2;
}

function drawOptions() {
  all("[name]", form).forEach(drawControl);
  all("[data-sets]").forEach(drawShortcut);
  const words = inWords(state.options);
  const items = entries(state.options).map(([name, text], place) => {
    const onclick = () => {
      setOptions({ [name]: valuesOf(name).filter((other) => other !== text) });
      $("#make").focus();
    };
    const unset = element("button", { type: "button", ariaLabel: `Unset ${words[place]}`, onclick }, "×");
    return element("li", {}, element("span", {}, words[place]), unset);
  });
  $("#in-use").replaceChildren(...items);
}

function drawContest() {
  const rules = valuesOf("contest").length ? ["contest", "deadline"] : ["contest"];
  offer($("#contest"), state.found.entrants > 1 ? rules : []);
}

form.addEventListener("change", ({ target }) => {
  if (target.dataset.sets) {
    const unset = Object.fromEntries(setBy(target).map((name) => [name, []]));
    setOptions({ ...unset, [optionSetBy(target.selectedOptions[0])]: lines(target.value) });
  } else if (target.name) {
    const ticked = target.checked ? ["true"] : [];
    setOptions({ [target.name]: target.type === "checkbox" ? ticked : lines(target.value) });
  }
});

watch(["options"], drawOptions);
watch(["found"], drawChoices);
watch(["found", "options"], drawContest);
