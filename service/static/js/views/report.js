// The "Report" tab: what a saved classifier's own examples say about it.

import { api } from "../lib/api.js";
import { toast } from "../lib/dialogs.js";
import { button, byId, emptyState, h } from "../lib/dom.js";
import { count, percent } from "../lib/format.js";
import { thumbnail } from "../photos/thumbnails.js";
import { classNamed, movePhoto, namedClasses } from "../workspace/state.js";
import { activity } from "../workspace/work.js";
import { correct } from "./answer-detail.js";
import { confusionMatrix } from "./confusion.js";
import { fetchedPanel } from "./fetched.js";
import { save } from "./toolbar.js";

const FINDINGS_SHOWN = 24;
const NEEDS_SHOWN = 5;

export function reportView() {
  const refresh = fetchedPanel(byId("panel-report"), load);
  return (space) => activity.step || refresh(space, space.version);
}

async function load(space) {
  if (!space.saved) {
    return emptyState(
      "Save to see the report",
      "It tests each example against the others, and finds those that look mislabelled.",
      button({ onclick: save, disabled: !namedClasses(space).length }, "Save this classifier"),
    );
  }
  const report = await api("GET", `${space.saved.path}/report`);
  const photos = new Map([...space.saved.examples].map(([photo, { id }]) => [id, photo]));
  const known = (rows) => rows.filter(({ example }) => photos.has(example.id));
  return [
    accuracy(report),
    report.warnings.map((text) => h("p", { class: "muted" }, text)),
    report.evaluated > 0 &&
      confusionMatrix(
        report.confusion,
        namedClasses(space).map(({ name }) => name),
      ),
    findings("Examples that look mislabelled", known(report.mislabelled), (row) => suspect(row, photos)),
    findings("Duplicates", known(report.duplicates), (row) => duplicate(row, photos)),
    h("h3", {}, "Where more examples would help most"),
    h("ul", { class: "needs" }, report.needs.slice(0, NEEDS_SHOWN).map(need)),
  ];
}

function accuracy({ accuracy: share, accuracy_interval: interval, evaluated }) {
  if (share === null) return h("p", {}, "Give a class a second example, and its accuracy can be measured.");
  const text = `of ${count(evaluated, "example")} get their own class when left out in turn`;
  const range = `95% interval: ${percent(interval[0])} to ${percent(interval[1])}`;
  return h(
    "div",
    { class: "score" },
    h("strong", {}, percent(share)),
    h("p", {}, text, h("small", {}, range)),
  );
}

function findings(title, rows, draw) {
  const rest = rows.length - FINDINGS_SHOWN;
  return [
    h("h3", {}, title),
    rows.length
      ? h("ul", { class: "findings" }, rows.slice(0, FINDINGS_SHOWN).map(draw))
      : h("p", { class: "muted" }, "None found."),
    rest > 0 && h("p", { class: "muted" }, `${rest} more will show as these are dealt with.`),
  ];
}

function finding(pictures, photo, text, action = null) {
  const onclick = () => {
    const undo = movePhoto(photo, null);
    toast(`Removed ${photo.name}.`, photo.load && undo);
  };
  const actions = h(
    "div",
    { class: "actions edits" },
    action,
    button({ class: "chip plain", onclick }, "Remove"),
  );
  const words = h("div", {}, h("p", { class: "file" }, photo.name), h("p", {}, text), actions);
  return h("li", {}, pictures.filter(Boolean).map(thumbnail), words);
}

function suspect({ example, suggested }, photos) {
  const [photo, group] = [photos.get(example.id), classNamed(suggested)];
  const move = button(
    { class: "chip", "--hue": group?.hue, onclick: () => correct(photo, group) },
    h("span", {}, `Move to ${suggested}`),
  );
  return finding([photo], photo, `In “${example.label}”, but looks like “${suggested}”.`, move);
}

function duplicate({ example, original }, photos) {
  const photo = photos.get(example.id);
  const text = `In “${example.label}”, and the same as ${original.name ?? "an example"} in “${original.label}”.`;
  return finding([photo, photos.get(original.id)], photo, text);
}

function need({ label, examples, recall, confused_with: rival }) {
  const facts = [
    count(examples, "example"),
    recall !== null && `${percent(recall)} right`,
    rival && `taken for “${rival}”`,
  ];
  const dot = h("span", { class: "dot", "--hue": classNamed(label)?.hue });
  return h(
    "li",
    {},
    dot,
    h("strong", {}, label),
    h("span", { class: "muted" }, facts.filter(Boolean).join(" · ")),
  );
}
