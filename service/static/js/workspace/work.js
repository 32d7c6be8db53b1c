// The one loop that talks to the server. It picks each step from the state as it is now, so an edit made in
// the middle of long work simply changes what comes next.

import { api, sleep } from "../lib/api.js";
import { answerSome, isAnswered } from "./answering.js";
import { isRead, isUnread, readSome } from "./reading.js";
import { nextEdit } from "./saving.js";
import { backboneOf, changed, server, soundExamples, namedClasses, workspace } from "./state.js";

const RETRY_MS = 1000;
// Answers come while queries are still being read, but take at most this share of the time.
const ANSWERING_SHARE = 0.1;

/** `step` is `{text, done, total}` while there is work; `waiting` is the server's reason for a delay. */
export const activity = { step: null, waiting: null, error: null };

const loaded = new Set(); // the backbones that the server is known to hold
let running = false;
let answerAfter = 0;

/** Do whatever is due. A failure stops the work until the next edit or `retry`. */
export async function work() {
  if (activity.error?.version !== workspace.version) activity.error = null;
  if (running || activity.error) return;
  running = true;
  while (!activity.error && (activity.step = nextStep(workspace))) {
    changed();
    await attempt(activity.step);
  }
  activity.step = null;
  running = false;
}

export function retry() {
  activity.error = null;
  changed();
}

async function attempt({ run, writes = false }) {
  const { version } = workspace;
  try {
    await run();
    activity.waiting = null;
  } catch (error) {
    // A write that met a 503 may have happened, so only the user repeats it.
    if (error.status === 429 || (error.status === 503 && !writes)) {
      activity.waiting = error.message;
      await sleep(RETRY_MS);
    } else {
      activity.waiting = null;
      if (writes || version === workspace.version)
        activity.error = { detail: error.message, version: workspace.version };
    }
  }
  changed();
}

function nextStep(space) {
  if (!server.ready) return { text: "Getting ready", run: connect };
  const examples = namedClasses(space).flatMap(soundExamples);
  const unsent = examples.filter((photo) => !space.saved?.examples.has(photo));
  const unread = unsent.filter((photo) => isUnread(space, photo));
  if (unread.length) return readingStep(space, "Reading examples", examples, unread);
  const edit = space.saved && nextEdit(space);
  if (edit) return { ...counted("Saving", examples, unsent, edit), writes: true };
  return namedClasses(space).length ? queryStep(space) : null;
}

function queryStep(space) {
  const open = space.queries.filter((query) => !query.error && !isAnswered(space, query));
  if (!open.length) return null;
  const { read = [], unread = [] } = Object.groupBy(open, (query) =>
    isRead(space, query) ? "read" : "unread",
  );
  const answer = async () => {
    const start = performance.now();
    await answerSome(space, read);
    answerAfter = start + (performance.now() - start) / ANSWERING_SHARE;
  };
  const answersNow = read.length && (!unread.length || performance.now() > answerAfter);
  if (answersNow) return counted("Classifying", space.queries, unread, answer);
  return readingStep(space, "Classifying", space.queries, unread);
}

function readingStep(space, text, all, unread) {
  const backbone = backboneOf(space);
  const run = async () => {
    await readSome(space, unread);
    loaded.add(backbone);
  };
  if (loaded.has(backbone)) return counted(text, all, unread, run);
  return { text: `Loading ${backbone}. Its first use may need a download`, run };
}

function counted(text, all, left, run) {
  return left.length ? { text, done: all.length - left.length, total: all.length, run } : { text, run };
}

async function connect() {
  server.backbones = (await api("GET", "backbones")).backbones;
  await api("GET", "readyz");
  loaded.add(server.backbones.find((backbone) => backbone.default)?.name);
  server.ready = true;
}
