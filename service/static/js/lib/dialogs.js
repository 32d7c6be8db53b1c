// Modal dialogs, and the short messages at the foot of the window.

import { button, byId, h, iconButton, show } from "./dom.js";

const TOAST_MS = 8000;
let toastTimer;

/** Open a dialog that leaves the page when it closes. */
export function openDialog(title, kind, ...content) {
  const dialog = h(
    "dialog",
    { class: kind, "aria-label": title, onclose: () => dialog.remove() },
    h(
      "header",
      {},
      h("h2", {}, title),
      iconButton("close", "Close", () => dialog.close()),
    ),
    content,
  );
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** Resolves to the form's FormData, or to null if the dialog is dismissed. */
export function askForm({ title, action, danger = false }, ...fields) {
  return new Promise((resolve) => {
    const onsubmit = (event) => {
      event.preventDefault();
      resolve(new FormData(event.target));
      dialog.close();
    };
    const buttons = h(
      "footer",
      {},
      button({ onclick: () => dialog.close(), autofocus: danger }, "Cancel"),
      h("button", { class: danger ? "primary danger" : "primary" }, action),
    );
    const dialog = openDialog(title, "", h("form", { onsubmit }, fields, buttons));
    dialog.addEventListener("close", () => resolve(null));
  });
}

export const field = (label, control, hint = null) =>
  h("label", { class: "field" }, h("span", {}, label), control, hint && h("small", {}, hint));

/** Resolves to the name typed, or to null. */
export async function askName(title, action, value = "", note = null) {
  const input = h("input", { name: "name", value, required: true, pattern: ".*\\S.*", maxlength: 200 });
  input.autofocus = true;
  const form = await askForm(
    { title, action },
    field("Name", input),
    note && h("p", { class: "muted" }, note),
  );
  return form && form.get("name").trim();
}

export const confirmLoss = async (title, text, action) =>
  Boolean(await askForm({ title, action, danger: true }, h("p", {}, text)));

export function toast(text, undo = null) {
  const region = byId("toast");
  const onclick = () => {
    show(region);
    undo();
  };
  show(region, h("div", {}, h("span", {}, text), undo && button({ onclick }, "Undo")));
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => show(region), TOAST_MS);
}

/** Wrap a listener so that its failure is shown rather than lost. */
export function reporting(action) {
  return async (...values) => {
    try {
      await action(...values);
    } catch (error) {
      openDialog("That did not work", "", h("p", { role: "alert" }, error.message));
    }
  };
}
