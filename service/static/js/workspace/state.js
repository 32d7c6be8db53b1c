// What is on screen: the classes, the queries and the options, and every way to change them.

import { byClassFolder } from "../photos/files.js";

const GOLDEN_ANGLE = 137.5; // keeps any run of classes' hues far apart
const listeners = [];
let lastKey = 0;

export const server = { ready: false, backbones: [] };

export let workspace = newWorkspace();

export function newWorkspace() {
  return {
    classes: [],
    queries: [],
    options: { backbone: null, method: "stda", false_rejection_rate: 0.05 },
    version: {}, // replaced by each edit; an answer is current while it belongs to this one
    warnings: [],
    saved: null, // what the server holds, once the classifier is saved: see saving.js
    credit: null,
    sampleVersion: null, // the example as it came, which nobody minds losing
    hues: 0,
  };
}

/** A new workspace with two classes to fill in. */
export function blankWorkspace() {
  const space = newWorkspace();
  addClass(space);
  addClass(space);
  return space;
}

export function replaceWorkspace(space) {
  workspace = space;
  changed();
}

export const onChange = (listener) => listeners.push(listener);

export const changed = () => listeners.forEach((listener) => listener());

/** Call after any change that can move an answer. */
export function edited() {
  workspace.version = {};
  changed();
}

/** `load` gives the image's Blob. It is null for a saved example that has no image. */
export function newPhoto(path, load) {
  const name = path.split("/").at(-1);
  return { key: String((lastKey += 1)), name, path, load, reading: null, error: null, answer: null };
}

const photosOf = (files) => files.map(({ file, path }) => newPhoto(path, async () => file));

export const backboneOf = (space) =>
  space.options.backbone ?? server.backbones.find((backbone) => backbone.default)?.name ?? null;

/** The classes that count: one that is still blank does not. */
export const namedClasses = (space) => space.classes.filter((group) => group.name);

export const soundExamples = (group) => group.examples.filter((photo) => !photo.error);

export const classNamed = (name) =>
  name ? workspace.classes.find((group) => group.name.normalize("NFC") === name.normalize("NFC")) : undefined;

export function addClass(space, name = "") {
  const group = { name, description: "", examples: [], hue: (265 + GOLDEN_ANGLE * space.hues) % 360 };
  space.hues += 1;
  space.classes.push(group);
  return group;
}

/** The class of that name, made if need be from a blank one. With no name, a blank class. */
export function classFor(name) {
  const found = classNamed(name);
  if (found) return found;
  const blank = workspace.classes.find((group) => !group.name) ?? addClass(workspace);
  return Object.assign(blank, { name });
}

export function addExamples(group, files) {
  for (let number = 1; !group.name; number += 1) {
    if (!classNamed(`Class ${number}`)) group.name = `Class ${number}`;
  }
  group.examples = group.examples.concat(photosOf(files));
  edited();
}

export function addClassFolders(files) {
  for (const [name, members] of byClassFolder(files)) addExamples(classFor(name), members);
}

/** Files that were dropped on a class. Folders dropped on a blank one bring their own names. */
export function addToCard(group, files) {
  if (!group.name && files.every(({ path }) => path.includes("/"))) addClassFolders(files);
  else addExamples(group, files);
}

export function addQueries(files) {
  workspace.queries = workspace.queries.concat(photosOf(files));
  changed();
}

/** Move a photo among the classes, the queries (`workspace`) and nowhere (null). Returns how to undo that. */
export function movePhoto(photo, to) {
  const space = workspace;
  const listOf = (place) => (place === space ? space.queries : place.examples);
  const from = [space, ...space.classes].find((place) => listOf(place).includes(photo)) ?? null;
  if (from) listOf(from).splice(listOf(from).indexOf(photo), 1);
  if (to) listOf(to).push(photo);
  if ([from, to].some((place) => place && place !== space)) edited();
  else changed();
  return () => workspace === space && movePhoto(photo, from);
}

export function removeClass(group) {
  workspace.classes = workspace.classes.filter((other) => other !== group);
  edited();
}
