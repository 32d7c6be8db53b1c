// Each photo is uploaded once, to /embed. After that a request names it by its digest.

import { api } from "../lib/api.js";
import { backboneOf } from "./state.js";

const [FEWEST, MOST] = [4, 128];
const BATCH_MS = 1500; // long enough to keep the server busy, short enough for progress to move
const BATCH_BYTES = 32 * 2 ** 20;

let batchSize = 16;

export const isRead = (space, photo) => photo.reading?.backbone === backboneOf(space);

export const isUnread = (space, photo) => !photo.error && !isRead(space, photo);

/** The photo as an example or a query. */
export function item({ key, reading }) {
  return reading.sha256 ? { id: key, sha256: reading.sha256 } : { id: key, features: [...reading.features] };
}

/** The server's cache has let these go, so from now on their features travel in place of their digests. */
export function forgetDigests(photos) {
  for (const { reading } of photos) if (reading) reading.sha256 = null;
}

/** Why an image was refused, as a sentence to show beside it. */
export const cause = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** The first of `photos`, as many as one upload should hold, each as `[photo, blob]`. */
export async function nextBatch(photos) {
  const batch = [];
  let bytes = 0;
  for (const photo of photos.slice(0, batchSize)) {
    const blob = await photo.load();
    if (batch.length && (bytes += blob.size) > BATCH_BYTES) break;
    batch.push([photo, blob]);
  }
  // A missing file would fail the whole upload. Its size reads as 0, and an empty slice would not notice.
  const check = ([photo, blob]) =>
    (blob.size ? blob.slice(0, 1) : blob).arrayBuffer().catch(() => {
      photo.error = "The file was moved or changed after it was chosen. Add it again.";
    });
  await Promise.all(batch.map(check));
  return batch.filter(([photo]) => !photo.error);
}

/** Read the first few of `photos`. One that the server refuses gets an `error`, and the rest stay unread. */
export async function readSome(space, photos) {
  const backbone = backboneOf(space);
  const batch = await nextBatch(photos);
  if (!batch.length) return;
  const form = new FormData();
  form.append("backbone", backbone);
  for (const [photo, blob] of batch) form.append("image", blob, photo.key);
  try {
    const start = performance.now();
    const { features, sha256 } = await api("POST", "embed", form);
    resize((batch.length * BATCH_MS) / (performance.now() - start));
    batch.forEach(([photo], row) => {
      photo.reading = { backbone, sha256: sha256[row], features: Float32Array.from(features[row]) };
    });
  } catch (error) {
    const row = error.status === 413 && batch.length === 1 ? 0 : error.location?.[1];
    if (row === undefined) throw error;
    batch[row][0].error = cause(error.reason ?? error.message);
    resize(batchSize / 2); // the rest must be sent again, and broken files tend to come together
  }
}

function resize(wanted) {
  batchSize = Math.round(Math.max(FEWEST, Math.min(wanted, 2 * batchSize, MOST)));
}
