// A training run's metrics, epoch by epoch.

import { h, svg } from "../lib/dom.js";

const [WIDTH, HEIGHT] = [360, 190];
const [LEFT, RIGHT, TOP, BOTTOM] = [44, WIDTH - 10, 10, HEIGHT - 24];
const HUES = [265, 42, 180, 317, 95];

const short = (value) => String(Number(value.toPrecision(3)));

/** A chart for each kind of metric that `history` holds. */
export function curves(history) {
  const learned = (prefix) =>
    Object.keys(history[0])
      .filter((key) => key.startsWith(prefix))
      .map((key) => [key, key.slice(prefix.length)]);
  const charts = [
    [
      "Accuracy (%)",
      [
        ["val_accuracy", "few-shot, on validation classes"],
        ["train_accuracy", "training"],
      ],
    ],
    ["Loss", [["loss", "training"]]],
    ["Entropy (nats)", learned("entropy/")],
    ["Weight of entropy (λ)", learned("lambda/")],
  ];
  return charts.filter(([, series]) => series.length).map(([title, series]) => chart(title, series, history));
}

function chart(title, series, history) {
  const values = series.flatMap(([key]) => history.map((row) => row[key]));
  const [least, most] = [Math.min(...values), Math.max(...values)];
  const margin = 0.05 * (most - least || Math.abs(most) || 1);
  const toY = (value) => BOTTOM - ((value - least + margin) / (most - least + 2 * margin)) * (BOTTOM - TOP);
  const last = history.at(-1);
  const toX = (epoch) => LEFT + ((epoch - 1) / Math.max(1, last.epoch - 1)) * (RIGHT - LEFT);
  const grid = [...new Set([least, (least + most) / 2, most])].map((value) => [
    svg("line", { x1: LEFT, x2: RIGHT, y1: toY(value), y2: toY(value) }),
    svg("text", { x: LEFT - 6, y: toY(value) + 4, "text-anchor": "end" }, short(value)),
  ]);
  const epochs = [
    svg("text", { x: LEFT, y: HEIGHT - 6 }, "epoch 1"),
    last.epoch > 1 && svg("text", { x: RIGHT, y: HEIGHT - 6, "text-anchor": "end" }, last.epoch),
  ];
  const lines = series.map(([key], index) =>
    svg(
      "g",
      { "--hue": HUES[index] },
      svg("polyline", { points: history.map((row) => `${toX(row.epoch)},${toY(row[key])}`).join(" ") }),
      svg("circle", { cx: toX(last.epoch), cy: toY(last[key]), r: 3.5 }),
    ),
  );
  const legend = series.map(([key, label], index) =>
    h("li", { "--hue": HUES[index] }, h("span", { class: "dot" }), `${label}: ${short(last[key])}`),
  );
  const drawing = svg(
    "svg",
    { viewBox: `0 0 ${WIDTH} ${HEIGHT}`, role: "img", "aria-label": title },
    grid,
    epochs,
    lines,
  );
  return h("figure", { class: "curve" }, h("h3", {}, title), drawing, h("ul", { class: "legend" }, legend));
}
