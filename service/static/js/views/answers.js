// The "Answers" tab: the queries as cards, least certain first, a page at a time.

import { toast } from "../lib/dialogs.js";
import { button, byId, download, h, icon, liveList, setText, show, whenChanged } from "../lib/dom.js";
import { count, number } from "../lib/format.js";
import { acceptFiles } from "../photos/files.js";
import { isAnswered } from "../workspace/answering.js";
import { answersCsv } from "../workspace/csv.js";
import { addQueries, changed, namedClasses, workspace } from "../workspace/state.js";
import { answerCard } from "./answer-card.js";
import { sources } from "./sources.js";

const PAGE_SIZE = 60;
const [ALL, UNKNOWN, UNREADABLE] = ["all", "unknown", "unreadable"];

let page = 0;
let filter = ALL;

export function answersView() {
  const list = liveList(byId("answers"), answerCard);
  listen();
  return (space) => {
    const groups = Map.groupBy(space.queries, groupOf);
    if (!groups.has(filter)) filter = ALL;
    const queries = (filter === ALL ? space.queries : groups.get(filter)).toSorted(leastCertainFirst);
    page = Math.max(0, Math.min(page, Math.ceil(queries.length / PAGE_SIZE) - 1));
    list(queries.slice(page * PAGE_SIZE, (page + 1) * PAGE_SIZE));
    showFilter(JSON.stringify(filterOptions(space, groups)), filter);
    showPager(queries.length);
    showWarnings(space.queries.length ? space.warnings.join("\n") : "");
    byId("query-drop").classList.toggle("slim", space.queries.length > 0);
    byId("answer-tools").hidden = !space.queries.length;
    byId("download").disabled = !space.queries.every((query) => query.error || isAnswered(space, query));
  };
}

function listen() {
  acceptFiles(byId("test"), addQueries);
  const adders = sources(addQueries, () => "Photos to classify");
  show(
    byId("query-sources"),
    adders.map(([symbol, text, onclick]) => button({ onclick }, icon(symbol), text)),
  );
  byId("download").onclick = () => download(answersCsv(workspace.queries), "answers.csv");
  byId("clear").onclick = clearQueries;
  byId("filter").onchange = (event) => {
    [filter, page] = [event.target.value, 0];
    changed();
  };
  for (const [id, step] of [
    ["previous", -1],
    ["next", 1],
  ]) {
    byId(id).onclick = () => {
      page += step;
      byId("answer-tools").scrollIntoView();
      byId("answers").focus({ preventScroll: true });
      changed();
    };
  }
}

function clearQueries() {
  const space = workspace;
  const cleared = space.queries.splice(0);
  toast(`Cleared ${count(cleared.length, "photo")}.`, () => {
    space.queries = cleared.concat(space.queries);
    changed();
  });
  changed();
}

function groupOf({ error, answer }) {
  if (error) return UNREADABLE;
  if (!answer) return ALL;
  return answer.unknown ? UNKNOWN : `class ${answer.label}`;
}

/** Unreadable files, then "none of these", then by confidence; those that wait come last. */
function certainty({ error, answer }) {
  if (error) return -2;
  if (!answer) return 2;
  return answer.unknown ? answer.familiarity - 1 : answer.confidence;
}

const leastCertainFirst = (a, b) => certainty(a) - certainty(b);

function filterOptions(space, groups) {
  const names = [
    [UNKNOWN, "None of these"],
    [UNREADABLE, "Unreadable"],
    ...namedClasses(space).map(({ name }) => [`class ${name}`, name]),
  ];
  const present = names.filter(([key]) => groups.has(key));
  return [
    [ALL, `All photos (${number(space.queries.length)})`],
    ...present.map(([key, name]) => [key, `${name} (${number(groups.get(key).length)})`]),
  ];
}

const showFilter = whenChanged((options, chosen) =>
  show(
    byId("filter"),
    JSON.parse(options).map(([value, text]) => h("option", { value, selected: value === chosen }, text)),
  ),
);

const showWarnings = whenChanged((lines) =>
  show(byId("warnings"), lines ? lines.split("\n").map((line) => h("li", {}, icon("info"), line)) : []),
);

function showPager(total) {
  const end = Math.min(total, (page + 1) * PAGE_SIZE);
  byId("pager").hidden = total <= PAGE_SIZE;
  byId("previous").disabled = page === 0;
  byId("next").disabled = end === total;
  setText(byId("page"), `${number(page * PAGE_SIZE + 1)}–${number(end)} of ${number(total)}`);
}
