// The "Training" page: each job with its progress, curves and learned crops.

import { api, apiFile } from "../lib/api.js";
import { confirmLoss, reporting, toast } from "../lib/dialogs.js";
import { button, byId, emptyState, h, liveList, setText, show, whenChanged } from "../lib/dom.js";
import { date, percent } from "../lib/format.js";
import { picture } from "../photos/thumbnails.js";
import { failure } from "../views/fetched.js";
import { edited, workspace } from "../workspace/state.js";
import { curves } from "./curves.js";
import { KIND_NAMES, openJobForm } from "./form.js";

const POLL_MS = 1000;
const JOBS_SHOWN = 20;
const STAGES = {
  decoding: "Reading the images",
  names: "Reading the names",
  training: "Training",
  saving: "Saving",
};

const list = liveList(byId("jobs"), jobCard, ({ id }) => id);
const isLive = ({ state }) => state === "queued" || state === "running";
let timer;

/** Show the jobs, and follow them while any is live and the page is on show. */
export async function showTraining() {
  if (byId("training").hidden) return;
  byId("new-job").onclick = reporting(() => openJobForm(showTraining));
  const kinds = Object.keys(KIND_NAMES).map((kind) => `kind=${kind}`);
  let again;
  try {
    const { jobs } = await api("GET", `jobs?${kinds.join("&")}&limit=${JOBS_SHOWN}`);
    const empty = emptyState(
      "No training jobs yet",
      "Point a job at class folders on the server, and watch it learn here.",
    );
    show(byId("jobs-notice"), !jobs.length && h("div", { class: "card" }, empty));
    list(jobs);
    again = jobs.some(isLive);
  } catch (error) {
    show(byId("jobs-notice"), failure(error, showTraining));
    again = error.status !== 401;
  }
  clearTimeout(timer);
  if (again) timer = setTimeout(showTraining, POLL_MS);
}

function jobCard({ id, name, kind, created_at: createdAt }) {
  const path = `jobs/${encodeURIComponent(id)}`;
  const [badge, news] = [h("span", {}), h("p", {})];
  const bar = h("progress", { "aria-label": `Progress of ${name}` });
  const cancel = button({ onclick: reporting(() => cancelJob(path, name)) }, "Cancel");
  const use = button({ onclick: () => useBackbone(name) }, "Use this backbone");
  const [charts, crops] = [h("div", { class: "curves" }), h("figure", { class: "crops", hidden: true })];
  const title = h("div", {}, h("h2", {}, name), h("small", {}, `${KIND_NAMES[kind]} · ${date(createdAt)}`));
  const element = h(
    "li",
    { class: "card" },
    h("div", { class: "card-head" }, title, badge, cancel, use),
    news,
    bar,
    charts,
    crops,
  );
  let history = [];
  const drawEpochs = whenChanged((epochs, state) => {
    charts.hidden = !epochs;
    if (epochs) show(charts, curves(history));
    const learnsCrops = history[0]?.["entropy/insta-crop"] !== undefined;
    if (learnsCrops && ["running", "succeeded"].includes(state)) showCrops(crops, path);
  });
  const update = (job) => {
    history = job.metrics.history ?? history;
    badge.className = `badge ${job.state}`;
    setText(badge, job.state);
    setText(news, newsOf(job, history));
    news.className = job.state === "failed" ? "error" : "";
    bar.value = job.progress;
    bar.hidden = cancel.hidden = !isLive(job);
    use.hidden = job.state !== "succeeded";
    drawEpochs(history.length, job.state);
  };
  return { element, update };
}

function newsOf({ state, stage, progress, error }, history) {
  if (state === "queued") return "Waiting for its turn.";
  if (state === "running") return `${STAGES[stage] ?? "Starting"}… ${percent(progress)}`;
  if (state === "failed") return error.detail;
  if (state === "cancelled") return "Start the same job again to go on from its last checkpoint.";
  const best = history.reduce((a, b) => (b.val_accuracy > a.val_accuracy ? b : a), history[0]);
  if (!best) return "The backbone is ready.";
  const accuracy = `${best.val_accuracy.toFixed(1)} ± ${best.val_half_width.toFixed(1)}%`;
  return `Kept epoch ${best.epoch}: ${accuracy} on episodes of the validation classes.`;
}

async function showCrops(figure, path) {
  const text = "Validation images, and below each the crops that the policy likes best";
  const sheet = await apiFile(`${path}/files/crops.png`).then(
    (blob) => [picture(blob, text), h("small", {}, `${text}.`)],
    (error) => error.status !== 404 && failure(error, () => showCrops(figure, path)),
  );
  if (!sheet) return; // not drawn yet
  show(figure, h("h3", {}, "Learned crops"), sheet);
  figure.hidden = false;
}

async function cancelJob(path, name) {
  if (!(await confirmLoss(`Stop training ${name}?`, "Its last checkpoint is kept.", "Stop training"))) return;
  await api("DELETE", path);
  showTraining();
}

function useBackbone(name) {
  if (workspace.saved)
    return toast("A saved classifier is open. Choose the backbone in its Options, or press New first.");
  workspace.options.backbone = name;
  edited();
  location.hash = "";
  return toast(`The classifier now reads photos with ${name}.`);
}
