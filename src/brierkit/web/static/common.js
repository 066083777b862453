// What the views share: requests, errors and switching between them.

export const $ = (selector, within = document) => within.querySelector(selector);
export const all = (selector, within = document) => [...within.querySelectorAll(selector)];

export function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

export const link = (label, onclick) => element("button", { type: "button", className: "link", onclick }, label);

/** "a, b and c", cut short if there are many. */
export function listed(names, most = 5) {
  const shown = names.length > most + 1 ? [...names.slice(0, most), `${names.length - most} more`] : names;
  return new Intl.ListFormat("en-GB").format(shown);
}

export function save(name, text) {
  const href = URL.createObjectURL(new Blob([text], { type: "application/octet-stream" }));
  element("a", { href, download: name }).click();
  URL.revokeObjectURL(href);
}

export const RETRY = 1500; // ms between calls to a server that has stopped
export const NO_ANSWER = "brierkit is not answering. Start it again; what you entered is still here.";

/** The server's answer. Any failure comes back as its `error`. */
export async function post(path, body, signal) {
  try {
    return await (await fetch(`page/${path}`, { method: "POST", body, signal })).json();
  } catch {
    return { error: NO_ANSWER };
  }
}

export function showError(place, ...parts) {
  place.hidden = !parts.some(Boolean);
  place.replaceChildren(...parts.filter(Boolean));
}

export function showView(name) {
  if (name) location.hash = name;
  const wanted = location.hash === "#files" ? "files" : "calculator";
  const shown = location.hash === "#calculator-report" ? "calculator-report" : wanted;
  for (const view of all("[data-view]")) view.hidden = view.dataset.view !== shown;
  for (const link of all("nav a")) link.ariaCurrent = link.hash === `#${wanted}` ? "page" : null;
}

addEventListener("hashchange", () => showView());
showView();
