// The classifier as a whole: its title, the welcome, and New, Options and Save.

import { api } from "../lib/api.js";
import { askForm, askName, confirmLoss, field, reporting } from "../lib/dialogs.js";
import { byId, h, setText } from "../lib/dom.js";
import { count } from "../lib/format.js";
import { loadSample } from "../workspace/sample.js";
import { nextEdit, saveAs } from "../workspace/saving.js";
import * as state from "../workspace/state.js";

const REJECTION_RATES = [
  [0, "Never"],
  [0.01, "Rarely: wrongly for 1% of known photos"],
  [0.05, "Normally: wrongly for 5%"],
  [0.2, "Readily: wrongly for 20%"],
];

export function toolbarView() {
  byId("new").onclick = async () => (await mayLeave()) && state.replaceWorkspace(state.blankWorkspace());
  byId("sample").onclick = reporting(async () => {
    await loadSample();
    // On a phone the answers lie below the classes.
    const isBelow = byId("test").offsetTop > byId("teach").offsetTop;
    if (isBelow) requestAnimationFrame(() => byId("test").scrollIntoView());
  });
  byId("options").onclick = reporting(editOptions);
  byId("save").onclick = save;
  byId("rename").onclick = reporting(rename);
  return (space) => {
    const { saved } = space;
    const groups = state.namedClasses(space);
    const isBlank = !groups.length && !space.queries.length;
    setText(byId("title"), saved?.name ?? "Untitled classifier");
    setText(byId("summary"), summary(space, groups));
    setText(byId("credit"), space.credit ?? "");
    byId("welcome").hidden = !isBlank;
    byId("toolbar").hidden = isBlank;
    byId("save").hidden = Boolean(saved);
    byId("save").disabled = !groups.length;
    byId("rename").hidden = !saved;
    document.body.classList.toggle("read-only", Boolean(saved?.readOnly));
  };
}

function summary(space, groups) {
  const sound = groups.flatMap(state.soundExamples).length;
  const unreadable = groups.flatMap((group) => group.examples).length - sound;
  const parts = [
    count(groups.length, "class", "classes"),
    count(sound, "example"),
    unreadable && `${count(unreadable, "unreadable file")} left out`,
    savedText(space),
  ];
  return parts.filter(Boolean).join(" · ");
}

function savedText(space) {
  if (!space.saved) return "not saved";
  if (space.saved.readOnly) return "shared, read-only";
  return nextEdit(space) ? "changes not yet saved" : "all changes saved";
}

/** Whether leaving now would lose something that the user made. */
export function hasUnsavedWork() {
  const space = state.workspace;
  if (space.saved) return Boolean(nextEdit(space));
  return space.version !== space.sampleVersion && space.classes.some((group) => group.examples.length);
}

export async function mayLeave() {
  const text = "The classifier on screen has changes that are not saved. Your files stay where they are.";
  return !hasUnsavedWork() || confirmLoss("Discard your changes?", text, "Discard");
}

export const save = reporting(async () => {
  const space = state.workspace;
  const note = "The server keeps a small copy of each example. Later edits are saved as you make them.";
  const name = await askName("Save this classifier", "Save", "", note);
  if (!name) return;
  byId("workspace").inert = true; // or a second click would save it twice
  try {
    await saveAs(space, name);
  } finally {
    byId("workspace").inert = false;
  }
  state.edited();
});

async function rename() {
  const { saved } = state.workspace;
  const name = await askName("Rename this classifier", "Rename", saved.name);
  if (!name) return;
  saved.name = (await api("PATCH", saved.path, { name })).name;
  state.changed();
}

async function editOptions() {
  const space = state.workspace;
  const { backbones } = await api("GET", "backbones");
  const disabled = space.saved?.readOnly;
  const select = (attributes, choices, chosen) =>
    h(
      "select",
      attributes,
      choices.map(([value, text]) => h("option", { value, selected: value === chosen }, text)),
    );
  const names = backbones.map(({ name, default: usual }) => [name, usual ? `${name} (default)` : name]);
  const useNames = h("input", {
    name: "names",
    type: "checkbox",
    checked: space.options.method !== "none",
    disabled,
  });
  const form = await askForm(
    { title: "Options", action: "Apply" },
    field(
      "Answer “none of these”",
      select({ name: "rate" }, REJECTION_RATES, space.options.false_rejection_rate),
    ),
    field(
      "Backbone",
      select({ name: "backbone", disabled }, names, state.backboneOf(space)),
      "The network that reads the photos. The server downloads one the first time it is used.",
    ),
    h("label", { class: "check" }, useNames, "Learn from the class names too"),
  );
  if (!form) return;
  space.options.false_rejection_rate = Number(form.get("rate"));
  if (!disabled)
    Object.assign(space.options, {
      backbone: form.get("backbone"),
      method: useNames.checked ? "stda" : "none",
    });
  state.edited();
}
