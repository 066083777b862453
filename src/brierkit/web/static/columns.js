// Which column plays each role. The server draws the lists, and a choice sets the option `columns`.

import { $, all } from "./common.js";
import { setOptions, withRoles } from "./options.js";
import { state, update, watch } from "./store.js";

const holder = $("#columns");
const roleList = (role) => document.getElementById(`role-${role}`);

function drawColumns() {
  const wasOpen = $("details", holder)?.open;
  holder.innerHTML = state.found.columns ?? "";
  if (wasOpen) $("details", holder)?.setAttribute("open", "");
}

function drawTicks() {
  if (!$("#several")) return;
  $("#several").hidden = !state.ticking;
  if (!state.ticking) return;
  const { role, columns, wide } = state.ticking;
  $("[data-several]", roleList(role)).selected = true;
  for (const box of all("#several input")) box.checked = columns.includes(box.value);
  $("#wide").hidden = role !== "p";
  $("#wide select").value = wide;
}

const tick = (changes) => update({ ticking: { ...state.ticking, ...changes } });
const headers = (selector) => all(`#several ${selector}`).map(({ value }) => value);

function setRole(role, columns, wide = "") {
  const changes = { columns: withRoles([`${role}=${columns}`]) };
  if (role === "p") changes.wide = wide ? [wide] : [];
  roleList(role).focus();
  update({ ticking: null });
  setOptions(changes);
}

holder.onchange = ({ target }) => {
  const { role, columns } = target.dataset;
  if (!role) return tick({ columns: headers("input:checked"), wide: $("#wide select").value });
  if (!target.selectedOptions[0].matches("[data-several]")) return setRole(role, target.value);
  const [wide = ""] = (state.options.wide ?? []).filter((kind) => kind !== "options"); // the default
  tick({ role, columns: JSON.parse(columns), wide });
};

holder.onclick = ({ target: { id } }) => {
  if (id === "tick-all") tick({ columns: headers("input") });
  if (id === "use-several") setRole(state.ticking.role, state.ticking.columns.join(), state.ticking.wide);
  if (id === "detect") {
    roleList("p")?.focus();
    setOptions({ columns: [], wide: [] });
  }
};

watch(["found"], drawColumns);
watch(["found", "ticking"], drawTicks);
