// One query with its answer, and the buttons that turn it into an example.

import { button, h, icon, iconButton, meter, show, whenChanged } from "../lib/dom.js";
import { probability } from "../lib/format.js";
import { thumbnail } from "../photos/thumbnails.js";
import { isAnswered } from "../workspace/answering.js";
import { classNamed, movePhoto, namedClasses, workspace } from "../workspace/state.js";
import { correct, openDetail } from "./answer-detail.js";

const CHOICES = 3;
const NEAREST_SHOWN = 3;

export function answerCard(query) {
  const body = h("div", { class: "body" });
  const onclick = () => openDetail(query);
  const open = button(
    { class: "photo", "aria-label": `Details of ${query.name}`, onclick },
    thumbnail(query),
  );
  const remove = iconButton(
    "close",
    `Remove ${query.name}`,
    () => leave(() => movePhoto(query, null)),
    "corner",
  );
  const element = h("li", { class: "answer" }, open, remove, body);

  // The focus passes to a neighbour, so that a run of corrections can be made by keyboard.
  function leave(action) {
    (element.nextElementSibling ?? element.previousElementSibling)?.firstChild.focus({ preventScroll: true });
    action();
  }
  const draw = whenChanged((answer, error, hasClasses) => {
    element.classList.toggle("unknown", Boolean(answer?.unknown));
    element.classList.toggle("failed", Boolean(error));
    element.style.setProperty("--hue", classNamed(answer?.label)?.hue ?? 0);
    if (body.contains(document.activeElement)) open.focus({ preventScroll: true });
    if (error) show(body, heading("Unreadable"), fileName(query), h("p", { class: "error" }, error));
    else if (answer) show(body, verdict(query), nearest(answer), choices(query, leave));
    else show(body, heading(hasClasses ? "Waiting…" : "Add a class first"), fileName(query));
  });
  const update = () => {
    const hasClasses = namedClasses(workspace).length > 0;
    element.ariaBusy = !query.error && !isAnswered(workspace, query);
    draw(hasClasses ? query.answer : null, query.error, hasClasses);
  };
  return { element, update };
}

const heading = (text, figure = null) =>
  h("div", { class: "verdict" }, h("h3", { title: text }, text), figure && h("span", {}, figure));

const fileName = ({ name, path }) => h("p", { class: "file", title: path }, name);

function verdict(query) {
  const { label, confidence, unknown } = query.answer;
  if (unknown) return [heading("None of these"), h("span", { class: "meter none" }), fileName(query)];
  return [heading(label, probability(confidence)), meter(confidence), fileName(query)];
}

function nearest({ neighbours }) {
  const photos = neighbours
    .slice(0, NEAREST_SHOWN)
    .map(({ photo, label }) => h("span", { "--hue": classNamed(label)?.hue }, thumbnail(photo)));
  return photos.length > 0 && h("div", { class: "nearest" }, h("span", {}, "Nearest"), photos);
}

function choices(query, leave) {
  const { ranked, unknown, label } = query.answer;
  const chips = ranked.slice(0, CHOICES).map(([name]) => {
    const title = `Add as an example of ${name}`;
    // The second click of a double click would land on the card that takes this one's place.
    const onclick = ({ detail: clicks }) => clicks < 2 && leave(() => correct(query, classNamed(name)));
    return button(
      { class: "chip", "--hue": classNamed(name)?.hue, title, "aria-label": title, onclick },
      icon(name === label && !unknown ? "check" : "plus"),
      h("span", {}, name),
    );
  });
  const other = button({ class: "chip plain", onclick: () => openDetail(query) }, "Other…");
  return h("div", { class: "choices edits" }, chips, other);
}
