// A panel whose content comes from the server.

import { button, h, icon, show, whenChanged } from "../lib/dom.js";

/**
 * Returns a function that fills `panel` with what `load(...values)` resolves to, whenever the values change.
 * The old content stays, dimmed, until then, and a load that a newer one has overtaken is dropped.
 */
export function fetchedPanel(panel, load) {
  let latest = 0;
  async function refresh(...values) {
    const mine = (latest += 1);
    panel.ariaBusy = true;
    if (!panel.hasChildNodes()) show(panel, h("progress", { "aria-label": "Loading" }));
    const content = await load(...values).catch((error) => failure(error, () => refresh(...values)));
    if (mine !== latest) return;
    panel.ariaBusy = false;
    show(panel, content);
  }
  return whenChanged(refresh);
}

export const failure = (error, onclick) =>
  h(
    "div",
    { class: "banner error", role: "alert" },
    icon("alert"),
    h("p", {}, error.message),
    button({ onclick }, "Try again"),
  );
