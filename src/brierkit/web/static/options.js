// The options. Shortcuts and the columns' roles write to the named fields, which alone are sent.

import { $, all, element } from "./common.js";

const SHOWN_LINES = 3;
const form = $("#upload");
const homes = new Map(); // where each control beside an error came from
const shortcuts = all("[data-sets]");
const field = (name) => $(`[name="${name}"]`, form);
const reread = () => form.dispatchEvent(new Event("reading"));
const lines = (text) => text.split(/\r?\n/).filter((line) => line.trim());

export function optionEntries() {
  return [...new FormData(form)].flatMap(([name, text]) => lines(text).map((line) => [name, line]));
}

function reveal(control) {
  control.closest("details")?.setAttribute("open", "");
  control.focus();
}

/** An answer's error: its first lines, the rest folded away, and any readings to choose from. */
export function explained({ error, controls = [], readings = [] }) {
  const said = lines(error ?? "").map((line) => element("p", {}, ...linked(line.trim(), controls)));
  if (said.length > SHOWN_LINES + 1) {
    const rest = said.splice(SHOWN_LINES);
    said.push(element("details", {}, element("summary", {}, `${rest.length} more`), ...rest));
  }
  return [...said, ...readings.map(readingButton)];
}

function readingButton({ label, options }) {
  const onclick = () => {
    for (const [name, value] of Object.entries(options)) {
      const control = field(name);
      if (control.type === "checkbox") control.checked = value;
      else if (Array.isArray(value)) control.value = [...lines(control.value), ...value].join("\n");
      else control.value = value;
    }
    $("#make").focus({ preventScroll: true });
    reread();
  };
  return element("button", { type: "button", className: "reading", onclick }, label);
}

/** Bring the controls that an error names up beside it. Those in use stay there. */
export function offerRemedies({ controls = [] }) {
  const named = controls.map(({ name }) => name);
  const used = new Set(optionEntries().map(([name]) => name));
  for (const label of all("[data-reading]")) {
    const { name } = $("[name]", label);
    const wanted = name !== "columns" && named.includes(name);
    if (wanted && !homes.has(label)) {
      homes.set(label, document.createTextNode(""));
      label.replaceWith(homes.get(label));
      $("#remedies").append(label);
    } else if (!wanted && homes.has(label) && !used.has(name) && !label.matches(":focus-within")) {
      homes.get(label).replaceWith(label);
      homes.delete(label);
    }
  }
}

/** Each control that a line names becomes a link to it. */
function linked(line, controls) {
  return line.split(/(“[^”]*”)/).map((part) => {
    const control = controls.find(({ text }) => text === part);
    if (!control) return part;
    const { name, role } = control;
    const onclick = () => reveal(document.getElementById(`role-${role}`) ?? field(name) ?? $("#picker"));
    return element("button", { type: "button", className: "link", onclick }, part);
  });
}

/** Offer the values that these files allow, by option and heading. */
export function fillShortcuts(choices) {
  for (const [name, groups] of Object.entries(choices)) {
    const select = document.getElementById(name);
    all("optgroup", select).forEach((group) => group.remove());
    for (const [label, values] of Object.entries(groups)) {
      const options = values.map((value) => new Option(value, value));
      if (options.length) select.append(element("optgroup", { label }, ...options));
    }
  }
  matchShortcuts();
}

function matchShortcuts() {
  for (const select of shortcuts) {
    $(".custom", select)?.remove();
    const value = select.dataset.sets.split(" ").map((name) => field(name).value).join("");
    select.value = value;
    if (select.selectedIndex < 0) {
      select.append(element("option", { className: "custom", value, selected: true }, value));
    }
  }
}

for (const select of shortcuts) {
  select.onchange = () => {
    const names = select.dataset.sets.split(" ");
    const wanted = select.selectedOptions[0].dataset.option ?? names[0];
    for (const name of names) field(name).value = name === wanted ? select.value : "";
    matchShortcuts();
  };
}

$("#options").onchange = $("#remedies").onchange = ({ target }) => {
  matchShortcuts();
  if (target.matches("[data-reading] *")) reread();
};

function setRole(role, columns) {
  const others = lines(field("columns").value).filter((line) => !line.startsWith(`${role}=`));
  field("columns").value = [...others, `${role}=${columns}`].join("\n");
  reread();
}

$("#columns").onclick = ({ target }) => {
  if (target.id === "tick-all") for (const box of all("#several input")) box.checked = true;
  if (target.id !== "detect") return;
  field("columns").value = field("wide").value = "";
  $("#role-p")?.focus();
  reread();
};

$("#columns").onchange = ({ target }) => {
  const { role } = target.dataset;
  if (!role) return;
  const several = target.selectedOptions[0].matches("[data-several]");
  $("#several").hidden = !several;
  if (!several) {
    if (role === "p") field("wide").value = "";
    return setRole(role, target.value);
  }
  $("#wide").hidden = role !== "p";
  $("#use-several").onclick = () => {
    if (role === "p") field("wide").value = $("#wide select").value;
    target.focus();
    setRole(role, all("#several input:checked").map(({ value }) => value).join());
  };
};
