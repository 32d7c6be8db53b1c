// The confusion matrix, as a table.

import { h } from "../lib/dom.js";

const MAX_CLASSES = 20;

/** `cells` are those that are not zero. Of many classes, the most confused are shown. */
export function confusionMatrix(cells, allNames) {
  const rows = Map.groupBy(cells, ({ label }) => label);
  const names = mostConfused(cells, allNames);
  const head = names.map((name) => h("th", { scope: "col", title: name }, h("span", {}, name)));
  const body = names.map((name) => matrixRow(name, rows.get(name) ?? [], names));
  const part = names.length < allNames.length ? ` The ${MAX_CLASSES} most confused classes are shown.` : "";
  return [
    h("h3", {}, "Confusion matrix"),
    h(
      "p",
      { class: "muted" },
      `Rows are the examples' classes, and columns the answers that they get.${part}`,
    ),
    h(
      "div",
      { class: "matrix", tabindex: 0, role: "group", "aria-label": "Confusion matrix" },
      h("table", {}, h("thead", {}, h("tr", {}, h("td", {}), head)), h("tbody", {}, body)),
    ),
  ];
}

function mostConfused(cells, names) {
  const mistakes = new Map(names.map((name) => [name, 0]));
  for (const { label, predicted, count } of cells) {
    if (label !== predicted)
      for (const name of [label, predicted]) mistakes.set(name, mistakes.get(name) + count);
  }
  const worst = new Set(names.toSorted((a, b) => mistakes.get(b) - mistakes.get(a)).slice(0, MAX_CLASSES));
  return names.filter((name) => worst.has(name));
}

function matrixRow(label, cells, names) {
  const counts = new Map(cells.map(({ predicted, count }) => [predicted, count]));
  const total = cells.reduce((sum, { count }) => sum + count, 0);
  const cell = (name) => {
    const count = counts.get(name);
    const title = `${count ?? 0} of “${label}” answered “${name}”`;
    return h(
      "td",
      { class: count && (name === label ? "right" : "wrong"), "--share": count && count / total, title },
      count,
    );
  };
  return h("tr", {}, h("th", { scope: "row", title: label }, label), names.map(cell));
}
