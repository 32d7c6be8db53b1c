// The "Saved" page: open, export, import and delete classifiers.

import { api, apiFile } from "../lib/api.js";
import { confirmLoss, reporting, toast } from "../lib/dialogs.js";
import { byId, download, emptyState, h, iconButton } from "../lib/dom.js";
import { count, date } from "../lib/format.js";
import { classifierPath, everyPage, remove } from "../workspace/saving.js";
import { blankWorkspace, replaceWorkspace, workspace } from "../workspace/state.js";
import { fetchedPanel } from "./fetched.js";

const refresh = fetchedPanel(byId("library"), async () => {
  const classifiers = await everyPage("classifiers", "classifiers");
  if (classifiers.length) return h("ul", { class: "library" }, classifiers.map(card));
  return h(
    "div",
    { class: "card" },
    emptyState("Nothing is saved yet", "Teach a classifier and press Save to keep it here."),
  );
});

export function showLibrary() {
  byId("import").onclick = pickArchive;
  refresh(Symbol());
}

function card(classifier) {
  const {
    id,
    name,
    backbone,
    class_count: classes,
    example_count: examples,
    read_only: readOnly,
  } = classifier;
  const exportIt = reporting(async () =>
    download(await apiFile(`${classifierPath(id)}/export`), `${name}.zip`),
  );
  return h(
    "li",
    { class: "card" },
    h(
      "div",
      { class: "card-head" },
      h("h2", {}, h("a", { href: `#classifier/${encodeURIComponent(id)}` }, name)),
      readOnly && h("span", { class: "badge" }, "shared"),
      iconButton("download", `Export ${name}`, exportIt),
      !readOnly &&
        iconButton(
          "trash",
          `Delete ${name}`,
          reporting(() => deleteClassifier(classifier)),
        ),
    ),
    h("p", {}, `${count(classes, "class", "classes")} · ${count(examples, "example")}`),
    h(
      "p",
      { class: "muted" },
      [backbone, `edited ${date(classifier.updated_at)}`].filter(Boolean).join(" · "),
    ),
  );
}

async function deleteClassifier({ id, name }) {
  const text = `“${name}” and its examples will be deleted from the server for good. Programs that call it will fail.`;
  if (!(await confirmLoss("Delete this classifier?", text, "Delete"))) return;
  await remove(classifierPath(id));
  if (workspace.saved?.id === id) replaceWorkspace(blankWorkspace());
  toast(`Deleted “${name}”.`);
  showLibrary();
}

function pickArchive() {
  const onchange = reporting(async ({ target }) => {
    toast("Importing…");
    const { name } = await api("POST", "classifiers/import", target.files[0]);
    toast(`Imported “${name}”.`);
    showLibrary();
  });
  h("input", { type: "file", accept: ".zip", onchange }).click();
}
