// The options. Shortcuts and the columns' roles write to the named fields, which alone are sent.

import { $, all, element } from "./common.js";

const form = $("#upload");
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

/** A message in which each flag leads to its control. */
export function withLinkedFlags(message) {
  return (message ?? "").split(/(--col [a-z]+=COLUMN|--[a-z][a-z-]*)/).map((part, at) => {
    if (at % 2 === 0) return part;
    const [, role] = part.match(/ (\w+)=/) ?? [];
    const selector = role ? `#role-${role}` : `[data-flag="${part}"] [name]`;
    if (!role && !$(selector)) return part;
    const onclick = () => reveal($(selector) ?? field("columns"));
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

$("#options").onchange = ({ target }) => {
  matchShortcuts();
  if (target.matches("[data-reading] *")) reread();
};

function setRole(role, columns) {
  const others = lines(field("columns").value).filter((line) => !line.startsWith(`${role}=`));
  field("columns").value = [...others, `${role}=${columns}`].join("\n");
  reread();
}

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
