// The strip that says what the page is doing, or why it stopped.

import { byId, setText } from "../lib/dom.js";
import { number } from "../lib/format.js";
import { activity, retry } from "../workspace/work.js";

export function statusView() {
  byId("retry").onclick = retry;
  return () => {
    const { step, waiting, error } = activity;
    byId("failure").hidden = !error;
    setText(byId("failure-text"), error?.detail ?? "");
    byId("activity").hidden = !step;
    if (!step) return;
    setText(byId("activity-text"), waiting ?? `${step.text}…`);
    setText(
      byId("activity-count"),
      step.total && !waiting ? `${number(step.done)} of ${number(step.total)}` : "",
    );
    const share = waiting ? downloaded(waiting) : step.done / step.total;
    if (share > 0) byId("activity-bar").value = share;
    else byId("activity-bar").removeAttribute("value");
  };
}

/** The share in a sentence such as "Downloading a model: 312 of 1,501 MB", or NaN. */
function downloaded(text) {
  const [, done, total] = text.replaceAll(",", "").match(/(\d+) of (\d+) MB/) ?? [];
  return done / total;
}
