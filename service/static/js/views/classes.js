// The "Teach" panel: a card for each class.

import { askForm, confirmLoss, field, toast } from "../lib/dialogs.js";
import { button, byId, h, icon, iconButton, liveList, setText } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { acceptFiles, pickFiles } from "../photos/files.js";
import { thumbnail } from "../photos/thumbnails.js";
import * as state from "../workspace/state.js";
import { sources } from "./sources.js";

const ROW = 5;
const MORE_SHOWN = 10 * ROW;

export function classesView() {
  const list = liveList(byId("classes"), classCard);
  acceptFiles(byId("teach"), unlessReadOnly(state.addClassFolders));
  byId("add-folders").onclick = () => pickFiles(state.addClassFolders, { folder: true });
  byId("add-class").onclick = () => {
    state.addClass(state.workspace);
    list(state.workspace.classes);
    byId("classes").lastElementChild.querySelector("input").focus();
  };
  return (space) => list(space.classes);
}

const unlessReadOnly = (receive) => (files) =>
  state.workspace.saved?.readOnly
    ? toast("This classifier is shared, so it cannot be edited here.")
    : receive(files);

function classCard(group) {
  const add = unlessReadOnly((files) => state.addToCard(group, files));
  const name = nameInput(group);
  const tally = h("span", { class: "tally" });
  const description = h("p", { class: "description" });
  const remove = iconButton("trash", "Remove class", () => removeClass(group), "edits");
  const examples = examplesOf(group, add);
  const adders = sources(add, () => `Examples of ${group.name || "this class"}`).map(
    ([symbol, text, onclick]) => button({ class: "quiet", onclick }, icon(symbol), text),
  );
  const element = h(
    "li",
    { class: "class", "--hue": group.hue, tabindex: -1 },
    h("header", {}, h("span", { class: "dot" }), name, tally),
    description,
    examples.elements,
    h(
      "footer",
      { class: "edits" },
      adders,
      iconButton("note", "Describe class", () => describe(group)),
      remove,
    ),
  );
  acceptFiles(element, add);
  const update = () => {
    const { saved } = state.workspace;
    if (name.dataset.shown !== group.name) name.value = name.dataset.shown = group.name;
    name.readOnly = Boolean(saved?.readOnly);
    element.ariaLabel = group.name || "Unnamed class";
    remove.disabled = Boolean(saved && group.name && state.namedClasses(state.workspace).length === 1);
    const size = state.soundExamples(group).length;
    setText(tally, size ? count(size, "example") : group.name && "name only");
    setText(description, group.description);
    examples.update();
  };
  return { element, update };
}

function nameInput(group) {
  const onchange = () => {
    const name = input.value.trim();
    const twin = state.classNamed(name);
    if (twin && twin !== group) toast(`There is already a class named “${name}”.`);
    else if (name && name !== group.name) {
      group.name = name;
      state.edited();
    }
    input.value = group.name;
  };
  const input = h("input", {
    "aria-label": "Class name",
    placeholder: "Name this class",
    maxlength: 200,
    onchange,
  });
  return input;
}

/** The newest examples, a button for the rest, and every file that could not be read. */
function examplesOf(group, add) {
  let shown = ROW;
  const [grid, faults] = [h("ul", {}), h("ul", { class: "faults" })];
  const [showTiles, showFaults] = [liveList(grid, exampleTile), liveList(faults, faultRow)];
  const onclick = () => {
    shown += MORE_SHOWN;
    update();
  };
  const more = button({ title: "Show more examples", onclick });
  const hint = h(
    "p",
    { class: "hint edits", onclick: () => pickFiles(add) },
    "Add example photos",
    h("span", {}, ", or drop them here"),
  );
  function update() {
    const sound = state.soundExamples(group);
    const tiles = sound.length > shown ? shown - 1 : shown; // the button takes the last place
    showTiles(sound.slice(-tiles).reverse());
    showFaults(group.examples.filter((photo) => photo.error));
    hint.hidden = sound.length > 0;
    more.hidden = sound.length <= shown;
    setText(more, `+${number(sound.length - tiles)}`);
  }
  return { elements: [hint, h("div", { class: "examples" }, grid, more), faults], update };
}

function exampleTile(photo) {
  const remove = iconButton(
    "close",
    `Remove ${photo.name}`,
    (event) => removeExample(photo, event),
    "corner edits",
  );
  return { element: h("li", {}, thumbnail(photo), remove) };
}

function faultRow(photo) {
  const text = h("p", {}, h("strong", {}, photo.name), " was left out. ", photo.error);
  const dismiss = iconButton("close", `Dismiss ${photo.name}`, (event) => removeExample(photo, event));
  return { element: h("li", { class: "error" }, icon("alert"), text, dismiss) };
}

function removeExample(photo, event) {
  event.target.closest(".class").focus({ preventScroll: true });
  const undo = state.movePhoto(photo, null);
  if (!photo.error) toast(`Removed ${photo.name}.`, photo.load && undo);
}

async function removeClass(group) {
  const size = state.soundExamples(group).length;
  const text = `“${group.name}” and its ${count(size, "example")} will be removed from the classifier.`;
  if (size && !(await confirmLoss("Remove this class?", text, "Remove"))) return;
  state.removeClass(group);
  byId("add-class").focus({ preventScroll: true });
}

async function describe(group) {
  const text = h("textarea", { name: "text", rows: 3, maxlength: 2000, autofocus: true }, group.description);
  const hint =
    "Useful when the name is a code or has two meanings: “a red-orange wild dog with a bushy tail”.";
  const form = await askForm(
    { title: "Describe this class", action: "Done" },
    field("What it looks like", text, hint),
  );
  if (!form) return;
  group.description = form.get("text").trim();
  state.edited();
}
