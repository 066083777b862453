// The messages under the grid, which stay in view however long it is.

import { $, element, link, showError } from "./common.js";

/** Show some text and buttons, given as an object of actions by label. No text hides them. */
function say(place, text, actions) {
  const buttons = Object.entries(actions).map(([label, onclick]) => link(label, onclick));
  showError(place, text && element("span", {}, text), ...buttons);
}

export const tell = (text, actions = {}) => say($("#grid-notice"), text, actions);
export const warn = (text, actions = {}) => say($("#grid-error"), text, actions);
