// A report in a frame. It has no share in this page, so all that passes between them is messages.

import { all, element } from "./common.js";

export function reportFrame(html) {
  const frame = element("iframe", { title: "Report", src: "frame" });
  frame.addEventListener("load", () => frame.contentWindow.postMessage({ html }, "*"), { once: true });
  return frame;
}

const frameOnView = () => all("iframe").find((frame) => frame.offsetParent);

/** A browser prints only the part of a frame that is on screen, unless the frame prints itself. */
const printReport = () => frameOnView()?.contentWindow.postMessage({ print: true }, "*");

/** Call `take` with any files that are dropped on a report. */
export function onDropInFrame(take) {
  addEventListener("message", ({ source, data }) => {
    if (source === frameOnView()?.contentWindow && data.dropped) take(data.dropped);
  });
}

for (const button of all("[data-print]")) button.onclick = printReport;
addEventListener("keydown", (event) => {
  if (event.key !== "p" || !(event.ctrlKey || event.metaKey) || !frameOnView()) return;
  event.preventDefault();
  printReport();
});
