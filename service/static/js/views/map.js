// The "Map" tab: examples, synthetic features and queries on one plane.

import { button, byId, emptyState, h, icon, show, svg } from "../lib/dom.js";
import { principalPlane } from "../lib/projection.js";
import { thumbnail } from "../photos/thumbnails.js";
import { isAnswered, postSupport } from "../workspace/answering.js";
import { isRead, isUnread, readSome } from "../workspace/reading.js";
import { soundExamples, namedClasses } from "../workspace/state.js";
import { activity } from "../workspace/work.js";
import { openDetail } from "./answer-detail.js";
import { fetchedPanel } from "./fetched.js";

// More would be neither legible nor quick.
const MAX_CLASSES = 20;
const MAX_EXAMPLES = 50;
const SYNTHETIC = 30;
const MARGIN_PX = 36;
const MIN_SIDE_PX = 320;

const leftOut = new WeakSet();

const MARKS = {
  synthetic: () => svg("circle", { r: 3 }),
  query: () => svg("path", { d: "M0-7 7 0 0 7-7 0z" }),
  example: () => svg("circle", { r: 7 }),
};

export function mapView() {
  const refresh = fetchedPanel(byId("panel-map"), load);
  return (space) =>
    activity.step ||
    refresh(space, space.version, space.queries.length, activity.error, byId("test").clientWidth);
}

async function load(space) {
  const groups = namedClasses(space).slice(0, MAX_CLASSES);
  if (!groups.length) return emptyState("Nothing to draw yet", "Add a class to see how its photos lie.");
  const drawable = (group) =>
    soundExamples(group)
      .filter((photo) => photo.load)
      .slice(0, MAX_EXAMPLES);
  const unread = () => groups.flatMap(drawable).filter((photo) => isUnread(space, photo));
  while (unread().length) await readSome(space, unread());
  const support = groups.map((group) => [group, drawable(group)]);
  const { classes } = await postSupport(space, "augment", support, { count: SYNTHETIC });
  const synthetic = classes.flatMap(({ features }, row) =>
    features.map((vector) => ({ kind: "synthetic", group: groups[row], vector })),
  );
  const examples = support.flatMap(([group, photos]) =>
    photos.map((photo) => pointOf("example", group, photo)),
  );
  const points = [...synthetic, ...queryPoints(space, groups), ...examples];
  const isPart =
    namedClasses(space).length > MAX_CLASSES || groups.some((group) => group.examples.length > MAX_EXAMPLES);
  return [choosablePlot(points, groups), legend(), caption(isPart)];
}

const pointOf = (kind, group, photo) => ({ kind, group, photo, vector: photo.reading.features });

function queryPoints(space, groups) {
  const named = new Map(groups.map((group) => [group.name, group]));
  return space.queries
    .filter((query) => isAnswered(space, query) && isRead(space, query) && named.has(query.answer.label))
    .map((query) => pointOf("query", named.get(query.answer.label), query));
}

/** The plot, and a switch for each class. Without an outlying class, the others spread out. */
function choosablePlot(points, groups) {
  const frame = h("div", { class: "map" });
  const draw = () => {
    const shown = groups.filter((group) => !leftOut.has(group));
    const theirs = points.filter(({ group }) => !leftOut.has(group));
    show(frame, shown.length ? plot(theirs, shown) : emptyState("No class is chosen", "Choose some above."));
  };
  const switches = groups.map((group) => {
    const onclick = () => {
      if (!leftOut.delete(group)) leftOut.add(group);
      chip.ariaPressed = !leftOut.has(group);
      draw();
    };
    const attributes = {
      class: "chip",
      "--hue": group.hue,
      "aria-pressed": String(!leftOut.has(group)),
      onclick,
    };
    const chip = button(attributes, icon("check"), h("span", {}, group.name));
    return chip;
  });
  draw();
  return [h("div", { class: "switches", role: "group", "aria-label": "Classes to draw" }, switches), frame];
}

function plot(points, groups) {
  const project = principalPlane(points.filter(({ kind }) => kind !== "query").map(({ vector }) => vector));
  const width = Math.max(MIN_SIDE_PX, byId("test").clientWidth - MARGIN_PX);
  const height = Math.max(MIN_SIDE_PX, Math.min(520, 0.6 * width));
  const places = points.map(({ vector }) => project(vector));
  const [toX, toY] = [width, height].map((size, axis) =>
    fitted(
      places.map((place) => place[axis]),
      size,
    ),
  );
  const tip = h("div", { class: "tip" });
  const marks = points.map((point, row) => {
    Object.assign(point, { x: toX(places[row][0]), y: toY(places[row][1]) });
    return mark(point, tip, [width, height]);
  });
  const labels = groups.map((group) => classLabel(group, points, width));
  const attributes = { viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": "Map of the features" };
  return [svg("svg", attributes, marks, labels), tip];
}

function fitted(values, size) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  return (value) =>
    high > low ? MARGIN_PX + ((value - low) / (high - low)) * (size - 2 * MARGIN_PX) : size / 2;
}

function mark({ kind, group, photo, x, y }, tip, [width, height]) {
  const unknown = kind === "query" && photo.answer?.unknown;
  const attributes = {
    class: unknown ? "query unknown" : kind,
    "--hue": group.hue,
    transform: `translate(${x} ${y})`,
  };
  const onpointerenter = () => {
    show(
      tip,
      thumbnail(photo),
      h("strong", {}, unknown ? "None of these" : group.name),
      h("small", {}, photo.name),
    );
    Object.assign(tip.style, {
      left: `${(100 * x) / width}%`,
      top: `${(100 * y) / height}%`,
      translate: `${x > width / 2 ? "calc(-100% - 12px)" : "12px"} ${y > height / 2 ? "-100%" : "0"}`,
    });
  };
  const onclick = kind === "query" && (() => openDetail(photo));
  const listeners = photo && { onpointerenter, onpointerleave: () => show(tip), onclick };
  return svg("g", { ...attributes, ...listeners }, MARKS[kind]());
}

function classLabel(group, points, width) {
  const own = points.filter((point) => point.group === group && point.kind !== "query");
  const mean = (axis) => own.reduce((sum, point) => sum + point[axis], 0) / own.length;
  const top = Math.min(...own.map(({ y }) => y));
  const text = group.name.length > 24 ? `${group.name.slice(0, 23)}…` : group.name;
  const x = mean("x");
  const anchor = ["start", "middle", "end"][(x > 3 * MARGIN_PX) + (x > width - 3 * MARGIN_PX)];
  return svg(
    "text",
    { x, "text-anchor": anchor, y: Math.max(top, mean("y") - 48) - 12, "--hue": group.hue },
    text,
  );
}

function legend() {
  const entry = (kind, text) =>
    h(
      "li",
      {},
      svg("svg", { viewBox: "-9 -9 18 18", "aria-hidden": "true" }, svg("g", { class: kind }, MARKS[kind]())),
      text,
    );
  return h(
    "ul",
    { class: "legend" },
    entry("example", "Example"),
    entry("synthetic", "Synthetic"),
    entry("query", "Photo to classify"),
  );
}

const caption = (isPart) =>
  h(
    "p",
    { class: "muted" },
    "Photos that look alike to the classifier lie close together. Synthetic points are what it imagines from ",
    "each class's name and examples. Only the two main directions (principal components) are drawn, so classes ",
    "that overlap here may still be told apart: switch the others off to see.",
    isPart &&
      ` This shows the first ${MAX_CLASSES} classes at most, with up to ${MAX_EXAMPLES} examples each.`,
  );
