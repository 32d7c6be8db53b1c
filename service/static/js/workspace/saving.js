// Saved classifiers. `workspace.saved` mirrors what the server holds, and edits are sent until the two agree.

import { api, apiFile, postOnce } from "../lib/api.js";
import { nextBatch } from "./reading.js";
import { addClass, backboneOf, newPhoto, newWorkspace, soundExamples, namedClasses } from "./state.js";

export const classifierPath = (id) => `classifiers/${encodeURIComponent(id)}`;

function mirrorOf({ id, name, backbone, method, read_only: readOnly }) {
  return {
    id,
    path: classifierPath(id),
    name,
    backbone,
    method,
    readOnly,
    classes: new Map(),
    examples: new Map(),
  };
}

const wordsOf = ({ name, description }) => ({ name, description: description || null });

/** Create the classifier with its classes. Its examples follow as edits. */
export async function saveAs(space, name) {
  const groups = namedClasses(space);
  const classes = groups.map(wordsOf);
  const { method } = space.options;
  const body = { name, classes, backbone: backboneOf(space), method };
  const made = await postOnce("classifiers", body, JSON.stringify(body));
  space.saved = mirrorOf(made);
  groups.forEach((group, row) =>
    space.saved.classes.set(group, { id: made.classes[row].id, ...classes[row] }),
  );
}

/** A workspace that holds the saved classifier. Images are fetched when they are shown. */
export async function openSaved(id) {
  const stored = await api("GET", classifierPath(id));
  const space = newWorkspace();
  const saved = (space.saved = mirrorOf(stored));
  Object.assign(space.options, { backbone: stored.backbone, method: stored.method });
  const groups = new Map();
  for (const { id, name, description } of stored.classes) {
    const group = Object.assign(addClass(space, name), { description: description ?? "" });
    saved.classes.set(group, { id, ...wordsOf(group) });
    groups.set(id, group);
  }
  for (const example of await everyPage(`${saved.path}/examples`, "examples")) {
    const group = groups.get(example.class_id);
    const load = example.has_image ? once(() => apiFile(`${saved.path}/examples/${example.id}/image`)) : null;
    const photo = newPhoto(example.name ?? "example", load);
    group?.examples.push(photo);
    if (group) saved.examples.set(photo, { id: example.id, group });
  }
  return space;
}

export async function everyPage(path, field) {
  let items = [];
  for (let after = ""; after !== null;) {
    const page = await api("GET", `${path}?${new URLSearchParams({ limit: 1000, ...(after && { after }) })}`);
    items = items.concat(page[field]);
    after = page.next;
  }
  return items;
}

function once(load) {
  let blob;
  return async () => (blob ??= await load());
}

/** The next request that brings the server in line with the screen, as a function; undefined if none is due. */
export function nextEdit(space) {
  const places = new Map(
    namedClasses(space).flatMap((group) => soundExamples(group).map((photo) => [photo, group])),
  );
  return (
    movedExample(space.saved, places) ??
    removedClass(space) ??
    changedClass(space) ??
    newExamples(space.saved, places) ??
    removedExample(space.saved, places) ??
    changedOptions(space)
  );
}

function movedExample(saved, places) {
  for (const [photo, stored] of saved.examples) {
    const group = places.get(photo);
    if (group === stored.group || !saved.classes.has(group)) continue;
    return async () => {
      await api("PATCH", `${saved.path}/examples/${stored.id}`, { label: saved.classes.get(group).id });
      stored.group = group;
    };
  }
}

function removedClass({ saved, classes }) {
  const kept = new Set(classes);
  for (const [group, { id }] of saved.classes) {
    if (kept.has(group) || saved.classes.size === 1) continue; // the last goes once another has come
    return async () => {
      await remove(`${saved.path}/classes/${id}`);
      saved.classes.delete(group);
      for (const [photo, stored] of saved.examples) if (stored.group === group) saved.examples.delete(photo);
    };
  }
}

function changedClass(space) {
  const { saved } = space;
  for (const group of namedClasses(space)) {
    const [stored, words] = [saved.classes.get(group), wordsOf(group)];
    if (stored?.name === words.name && stored.description === words.description) continue;
    return async () => {
      const { classes } = await (stored
        ? api("PATCH", `${saved.path}/classes/${stored.id}`, words)
        : postOnce(`${saved.path}/classes`, { classes: [words] }, JSON.stringify(words)));
      saved.classes.set(group, {
        id: stored?.id ?? classes.find(({ name }) => name === words.name).id,
        ...words,
      });
    };
  }
}

function newExamples(saved, places) {
  const unsent = [...places.keys()].filter((photo) => !saved.examples.has(photo));
  if (!unsent.length) return undefined;
  const group = places.get(unsent[0]);
  return async () => {
    const batch = await nextBatch(unsent.filter((photo) => places.get(photo) === group));
    if (!batch.length) return;
    const form = new FormData();
    for (const [photo, blob] of batch) form.append("example", blob, photo.name);
    const path = `${saved.path}/classes/${saved.classes.get(group).id}/examples`;
    const { added } = await postOnce(path, form, batch.map(([photo]) => photo.key).join());
    batch.forEach(([photo], row) => saved.examples.set(photo, { id: added[row].id, group }));
  };
}

function removedExample(saved, places) {
  for (const [photo, { id }] of saved.examples) {
    if (places.has(photo) || photo.error) continue;
    return async () => {
      await photo.load?.(); // Undo needs the image
      await remove(`${saved.path}/examples/${id}`);
      saved.examples.delete(photo);
    };
  }
}

function changedOptions({ saved, options: { backbone, method } }) {
  const change = {
    ...(backbone && backbone !== saved.backbone && { backbone }),
    ...(method !== saved.method && { method }),
  };
  if (!Object.keys(change).length) return undefined;
  return async () => {
    await api("PATCH", saved.path, change);
    Object.assign(saved, change);
  };
}

/** What is already gone needs no deleting. */
export async function remove(path) {
  try {
    await api("DELETE", path);
  } catch (error) {
    if (error.status !== 404) throw error;
  }
}
