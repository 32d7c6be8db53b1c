// A query in full: the whole photo, the likeliest classes, the nearest examples, and any class to add it to.

import { field, openDialog, toast } from "../lib/dialogs.js";
import { button, h, icon, meter } from "../lib/dom.js";
import { percent, probability } from "../lib/format.js";
import { picture, scaled, thumbnail } from "../photos/thumbnails.js";
import { classFor, classNamed, movePhoto, namedClasses, workspace } from "../workspace/state.js";

const SIDE_PX = 900;

/** Make the query an example of `group`. */
export function correct(query, group) {
  if (group) toast(`${query.name} is now an example of “${group.name}”.`, movePhoto(query, group));
}

export function openDetail(query) {
  const figure = h("figure", {});
  scaled(query, SIDE_PX).then((blob) => figure.append(blob ? picture(blob, query.name) : thumbnail(query)));
  const choose = (group) => {
    dialog.close();
    correct(query, group);
  };
  const facts = query.error
    ? h("p", { class: "error" }, query.error)
    : [query.answer && evidence(query.answer, choose), anyClassForm(choose)];
  const dialog = openDialog(query.name, "wide", h("div", { class: "detail" }, figure, h("div", {}, facts)));
}

function evidence({ ranked, unknown, familiarity, neighbours }, choose) {
  const rows = ranked.map(([name, share]) =>
    h(
      "li",
      { "--hue": classNamed(name)?.hue },
      h("span", { class: "name", title: name }, name),
      meter(share),
      h("span", { class: "figure" }, probability(share)),
      button(
        {
          class: "chip edits",
          "aria-label": `Add as an example of ${name}`,
          onclick: () => choose(classNamed(name)),
        },
        icon("plus"),
        "Add",
      ),
    ),
  );
  const likeness = `Familiarity ${percent(familiarity)}: the share of photos of these classes that would look stranger.`;
  return [
    h("p", { class: "muted" }, unknown && h("strong", {}, "Probably none of these. "), likeness),
    h("ul", { class: "ranking" }, rows),
    neighbours.length > 0 && [
      h("h3", {}, "Nearest examples"),
      h("ul", { class: "gallery" }, neighbours.map(neighbour)),
    ],
  ];
}

const neighbour = ({ photo, label, similarity }) =>
  h("li", {}, thumbnail(photo), h("span", {}, label), h("small", {}, `${similarity.toFixed(2)} alike`));

function anyClassForm(choose) {
  const input = h("input", { list: "class-names", required: true, pattern: ".*\\S.*", maxlength: 200 });
  const names = h(
    "datalist",
    { id: "class-names" },
    namedClasses(workspace).map(({ name }) => h("option", { value: name })),
  );
  const onsubmit = (event) => {
    event.preventDefault();
    choose(classFor(input.value.trim()));
  };
  const add = h("button", {}, "Add example");
  return h(
    "form",
    { class: "inline edits", onsubmit },
    field("Another class, or a new one", input),
    names,
    add,
  );
}
