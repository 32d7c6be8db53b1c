// The form that starts a training job. Its choices come from the server's OpenAPI spec.

import { api } from "../lib/api.js";
import { button, h, show } from "../lib/dom.js";
import { field, openDialog } from "../lib/dialogs.js";

const RECIPES = { pretrain: "PretrainRecipe", meta_train: "MetaTrainRecipe" };
export const KIND_NAMES = { pretrain: "Pretraining", meta_train: "Meta-training" };

const options = (values) => values.map((value) => h("option", { value }, value));

/** The dialog stays open until the server accepts the job, so that a refusal can be put right. */
export async function openJobForm(onStarted) {
  const { schemas } = (await api("GET", "openapi.json")).components;
  const kinds = Object.entries(KIND_NAMES).map(([value, text]) => h("option", { value }, text));
  const kind = h("select", { name: "kind", onchange: () => showRecipe() }, kinds);
  const recipe = h("div", { class: "pair" });
  const showRecipe = () => show(recipe, recipeFields(schemas[RECIPES[kind.value]].properties));
  const refusal = h("p", { class: "error", role: "alert" });
  const start = h("button", { class: "primary" }, "Start");
  const onsubmit = async (event) => {
    event.preventDefault();
    start.disabled = true;
    try {
      await api("POST", "jobs", jobOf(Object.fromEntries(new FormData(event.target))));
      dialog.close();
      onStarted();
    } catch (error) {
      refusal.textContent = error.message;
      start.disabled = false;
    }
  };
  const form = h(
    "form",
    { onsubmit },
    field("Name", nameInput(), "Of the new backbone: lower-case letters, digits, - and _."),
    field(
      "Folder",
      h("input", { name: "data", required: true }),
      "Class folders on the server, within FEWSIGHT_DATASETS.",
    ),
    field("Method", kind, "Meta-training can also learn where to crop."),
    recipe,
    refusal,
    h("footer", {}, button({ onclick: () => dialog.close() }, "Cancel"), start),
  );
  showRecipe();
  const dialog = openDialog("New training job", "", form);
}

const nameInput = () =>
  h("input", {
    name: "name",
    required: true,
    autofocus: true,
    maxlength: 64,
    pattern: "[a-z0-9][a-z0-9_\\-]*",
  });

function recipeFields({ preset, epochs, augmenters }) {
  const asRecipe = "as the recipe";
  return [
    field("Recipe", h("select", { name: "preset" }, options(preset.examples))),
    field(
      "Epochs",
      h("input", { name: "epochs", type: "number", min: 1, max: epochs.maximum, placeholder: asRecipe }),
    ),
    augmenters &&
      field(
        "Augmenter",
        h(
          "select",
          { name: "augmenter" },
          h("option", { value: "" }, asRecipe),
          options(augmenters.items.enum),
        ),
      ),
  ];
}

function jobOf({ kind, name, data, preset, epochs, augmenter }) {
  const recipe = {
    preset,
    ...(epochs && { epochs: Number(epochs) }),
    ...(augmenter && { augmenters: [augmenter] }),
  };
  return { kind, name, data, recipe };
}
