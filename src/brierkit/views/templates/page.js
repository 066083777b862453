"use strict";
// Tooltips, and the leaderboard's search, order and views. Every figure arrives worked out, and
// text enters the page only as text nodes.
const MOST_PRINTED = 500; // forecasters
const byId = (id) => document.getElementById(id);

function element(tag, properties, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

function showTip(event) {
  const tip = byId("tip");
  const mark = event.target.closest(".role-mark > [aria-label]");
  tip.hidden = !mark;
  if (!mark) return;
  (mark.closest("dialog") ?? document.body).append(tip);
  tip.textContent = mark.getAttribute("aria-label");
  const left = Math.min(event.clientX - tip.offsetWidth / 2, innerWidth - tip.offsetWidth - 20);
  tip.style.left = `${Math.max(left, 8)}px`;
  tip.style.top = `${Math.max(event.clientY - tip.offsetHeight - 14, 8)}px`;
}
for (const type of ["pointerover", "pointermove"]) addEventListener(type, showTip);
addEventListener("scroll", () => (byId("tip").hidden = true), true);

// Plain links to a section would leave the report when it is shown inside another page.
for (const link of document.querySelectorAll("nav a")) {
  link.addEventListener("click", (event) => {
    event.preventDefault();
    const section = byId(link.hash.slice(1));
    section.focus({ preventScroll: true });
    section.scrollIntoView();
  });
}

function tableRow(cells, styles, tag = "td") {
  const cell = (content, i) => element(tag, { className: styles[i] }, content);
  return element("tr", {}, ...cells.map(cell));
}

function drawBucket([said, happened, low, high, size, words]) {
  return [
    ["path", { d: `M${said} ${100 - low}V${100 - high}` }],
    ["circle", { cx: said, cy: 100 - happened, r: size, role: "img", "aria-label": words }],
  ].map(([tag, attributes]) => {
    const mark = document.createElementNS(byId("view-buckets").namespaceURI, tag);
    for (const pair of Object.entries(attributes)) mark.setAttribute(...pair);
    return mark;
  });
}

function openView(data, person) {
  const cells = data.rows[person];
  const view = data.views[person];
  const [finding, buckets, ...calls] = view ?? ["", [], [], []];
  byId("view-name").textContent = cells[data.name];
  const figure = (header, i) =>
    element("div", {}, element("dt", {}, header), element("dd", {}, element("b", {}, cells[i])));
  byId("view-figures").replaceChildren(...data.headers.map(figure).toSpliced(data.name, 1));

  byId("view-calibration").hidden = !buckets.length;
  byId("view-finding").textContent = finding;
  const described = buckets.map(([said, happened, low, high, n]) => {
    const words = `Said about ${said}%, happened ${happened}% of the time. Questions: ${n}`;
    return [said, happened, low, high, Math.min(1.2 + Math.sqrt(n) / 3, 3), words];
  });
  byId("view-buckets").replaceChildren(...described.flatMap(drawBucket));

  const { headers, styles, texts, titles } = data.calls;
  const callRow = (call) => tableRow(call.map((cell, i) => (styles[i] ? texts[cell] : cell)), styles);
  const callTable = (rows, i) =>
    element("table", { hidden: !rows.length },
      element("caption", {}, titles[i]),
      element("thead", {}, tableRow(headers, styles, "th")),
      element("tbody", {}, ...rows.map(callRow)));
  byId("view-calls").replaceChildren(...calls.map(callTable));
  byId("view-note").textContent = view ? data.note : data.noView;
  byId("view").showModal();
  byId("view").scrollTop = 0;
}

function startRoster(data) {
  const table = byId("roster");
  const headers = [...table.tHead.rows[0].cells];
  const styles = headers.map((header) => header.className);
  const status = element("p", { className: "more", role: "status" });
  const hint = element("span", { id: "hint" }, "Choose a name for more, or a heading to sort.");
  const first = table.tBodies[0].rows.length;
  const collator = new Intl.Collator(undefined, { numeric: true });
  const fold = (text) => text.normalize("NFKD").replace(/\p{M}/gu, "").toLowerCase();
  const names = data.rows.map((cells) => fold(cells[data.name]));
  let order = data.rows.map((_, person) => person);
  let count = first;

  function draw() {
    // The report cuts each e-mail address at its @, so a search for a whole one is cut too.
    const wanted = fold(byId("search").value.trim().replace(/(?<=\S@)\S+/, "…"));
    const found = order.filter((person) => names[person].includes(wanted));
    const rows = found.slice(0, count).map((person) => {
      const cells = data.rows[person];
      const open = element("button", { onclick: () => openView(data, person) }, cells[data.name]);
      return tableRow(cells.with(data.name, open), styles);
    });
    table.tBodies[0].replaceChildren(...rows);
    byId("more").hidden = found.length <= count;
    const [some, all] = [rows.length, found.length].map((n) => n.toLocaleString("en"));
    const showing = found.length ? `Showing ${some} of ${all}.` : "No name matches.";
    status.replaceChildren(`${showing} ${data.unlisted} `, hint);
  }

  function sortBy(column) {
    const sign = headers[column].ariaSort === "ascending" ? -1 : 1;
    headers.forEach((header) => header.removeAttribute("aria-sort"));
    headers[column].ariaSort = sign > 0 ? "ascending" : "descending";
    const keys = data.rows.map((cells) => cells[column]);
    const values = keys.map((key) => parseFloat(key.replace(/[,<>]/g, "").replace("inf", "Infinity")));
    const compare = styles[column] === "text"
      ? (a, b) => sign * collator.compare(keys[a], keys[b])
      : (a, b) => isNaN(values[a]) - isNaN(values[b]) || sign * (values[a] - values[b]);
    order.sort((a, b) => compare(a, b) || sign * (a - b));
    draw();
  }

  headers.forEach((header, column) => {
    header.replaceChildren(element("button", { onclick: () => sortBy(column) }, header.textContent));
  });
  table.closest("section").querySelector("[role=status]")?.remove();
  table.parentElement.after(status);
  byId("search").parentElement.hidden = false;
  byId("search").oninput = () => {
    count = first;
    draw();
  };
  byId("more").onclick = () => {
    const next = count;
    count *= 4;
    draw();
    table.tBodies[0].rows[next].querySelector("button").focus();
  };
  // Paper has no "Show more".
  let onScreen;
  addEventListener("beforeprint", () => {
    onScreen = count;
    count = Math.max(count, MOST_PRINTED);
    draw();
  });
  addEventListener("afterprint", () => {
    count = onScreen;
    draw();
  });
  byId("close").onclick = () => byId("view").close();
  draw();
}
if (byId("people")) startRoster(JSON.parse(byId("people").textContent));
