// Asking for answers: from /episodes, or from the saved classifier.

import { api } from "../lib/api.js";
import { cause, forgetDigests, item } from "./reading.js";
import { backboneOf, soundExamples, namedClasses } from "./state.js";

const QUERIES_AT_ONCE = 2000;
const TOP_CLASSES = 8;
const NEAREST = 4;

export const isAnswered = (space, query) => query.answer?.version === space.version;

/** POST classes to /episodes or /augment. `support` holds `[class, examples]` pairs. */
export async function postSupport(space, path, support, fields) {
  const send = () => {
    const classes = support.map(([{ name, description }, examples]) => ({
      name,
      description: description || null,
      examples: examples.map(item),
    }));
    return api("POST", path, {
      classes,
      backbone: backboneOf(space),
      method: space.options.method,
      ...fields,
    });
  };
  try {
    return await send();
  } catch (error) {
    if (error.code !== "unknown_sha256") throw error;
    forgetDigests(support.flatMap(([, examples]) => examples));
    return send();
  }
}

/** Answer the first of `queries`, which have all been read. */
export async function answerSome(space, queries) {
  const { version, saved } = space;
  const asked = queries.slice(0, QUERIES_AT_ONCE);
  const support = namedClasses(space).map((group) => [group, soundExamples(group)]);
  const examples = new Map(
    support.flatMap(([, photos]) =>
      photos.map((photo) => [saved?.examples.get(photo)?.id ?? photo.key, photo]),
    ),
  );
  const fields = {
    queries: asked.map(item),
    top_k: TOP_CLASSES,
    nearest: NEAREST,
    false_rejection_rate: space.options.false_rejection_rate,
  };
  const { predictions, warnings } = await (saved
    ? api("POST", `${saved.path}/predict`, fields)
    : postSupport(space, "episodes", support, fields));
  space.warnings = warnings;
  predictions.forEach((prediction, row) => {
    const query = asked[row];
    if (prediction.error?.code === "unknown_sha256") forgetDigests([query]);
    else if (prediction.error) query.error = cause(prediction.error.reason);
    else query.answer = answerOf(prediction, version, examples);
  });
}

function answerOf({ label, confidence, probabilities, unknown, familiarity, nearest }, version, examples) {
  // An object lists keys such as "7" in numeric order, so the server's order is lost.
  const ranked = Object.entries(probabilities).sort((a, b) => b[1] - a[1]);
  // Someone else may have added an example to a saved classifier since it was opened here.
  const known = nearest.filter(({ id }) => examples.has(id));
  const neighbours = known.map((neighbour) => ({ ...neighbour, photo: examples.get(neighbour.id) }));
  return { label, confidence, ranked, unknown, familiarity, neighbours, version };
}
