// The API key: asked for when the server wants one, and kept for the tab or, on request, the browser.

import { askForm, field } from "./dialogs.js";
import { h } from "./dom.js";

const STORED_AS = "fewsight-api-key";
let asking = null;

export const apiKey = () => sessionStorage.getItem(STORED_AS) ?? localStorage.getItem(STORED_AS);

export function forgetKey() {
  sessionStorage.removeItem(STORED_AS);
  localStorage.removeItem(STORED_AS);
}

/** Resolves to whether a key was given. Requests that are refused together share one dialog. */
export function askForKey() {
  asking ??= ask().finally(() => (asking = null));
  return asking;
}

async function ask() {
  const refused = apiKey() !== null;
  forgetKey();
  const input = h("input", { name: "key", type: "password", required: true, autofocus: true });
  input.pattern = "[ -~]+"; // a header holds nothing else
  const form = await askForm(
    { title: "This server needs an API key", action: "Continue" },
    refused && h("p", { class: "error", role: "alert" }, "The server did not accept that key."),
    field("API key", input, "Whoever runs the server sets the keys, in FEWSIGHT_API_KEYS."),
    h("label", { class: "check" }, h("input", { name: "keep", type: "checkbox" }), "Remember on this device"),
  );
  if (form) (form.has("keep") ? localStorage : sessionStorage).setItem(STORED_AS, form.get("key").trim());
  return form !== null;
}
