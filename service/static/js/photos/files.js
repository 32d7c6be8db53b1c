// Getting files from the user: dropped, picked or pasted. Each comes as `{file, path}`.

import { reporting, toast } from "../lib/dialogs.js";
import { h } from "../lib/dom.js";

// The same rules as the command line's, in models/folders.py. A test keeps them equal.
export const IMAGE_SUFFIXES =
  ".jpg .jpeg .jpe .jfif .mpo .png .apng .webp .gif .bmp .tif .tiff .avif .heic .heif .hif".split(" ");
export const SYSTEM_FOLDERS = [
  "__MACOSX",
  "__pycache__",
  "@eaDir",
  "$RECYCLE.BIN",
  "System Volume Information",
];

const isHidden = (name) => name.startsWith(".") || SYSTEM_FOLDERS.includes(name);
const inOrder = new Intl.Collator("en", { numeric: true }).compare;

/** A file that was chosen by itself is always kept, so that its error can be shown. */
function isWanted({ path }) {
  const [, ...below] = path.split("/");
  const isImage = IMAGE_SUFFIXES.some((suffix) => path.toLowerCase().endsWith(suffix));
  return below.length === 0 || (isImage && !below.some(isHidden));
}

function deliver(files, receive) {
  const wanted = files.filter(isWanted).sort((a, b) => inOrder(a.path, b.path));
  if (wanted.length) receive(wanted);
  else toast("There are no images in that.");
}

const withPaths = (files) => [...files].map((file) => ({ file, path: file.webkitRelativePath || file.name }));

export function pickFiles(receive, { folder = false } = {}) {
  const accept = folder ? null : ["image/*", ...IMAGE_SUFFIXES].join();
  const input = h("input", { type: "file", multiple: true, webkitdirectory: folder, accept });
  input.addEventListener("change", () => deliver(withPaths(input.files), receive));
  input.click();
}

const receivers = new WeakMap();

/** Let `element` take dropped files, and pasted ones while it has the focus. The innermost zone wins. */
export function acceptFiles(element, receive) {
  element.classList.add("zone");
  receivers.set(element, receive);
}

/** Listen for drops and pastes. `fallback(event)` gives the zone for those that hit none, or null. */
export function watchFiles(fallback) {
  let lit = null;
  const zoneOf = (event) => event.target.closest?.(".zone") ?? fallback(event);
  const light = (zone) => {
    if (zone === lit) return;
    lit?.classList.remove("over");
    (lit = zone)?.classList.add("over");
  };
  const take = async (event, transfer) => {
    light(null);
    if (!transfer.types.includes("Files")) return;
    event.preventDefault(); // or the browser leaves the page to show the file
    const zone = zoneOf(event);
    if (zone) deliver(await transferred(transfer), receivers.get(zone));
  };
  addEventListener("dragover", (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    light(zoneOf(event));
  });
  addEventListener("dragleave", (event) => event.relatedTarget || light(null));
  addEventListener(
    "drop",
    reporting((event) => take(event, event.dataTransfer)),
  );
  addEventListener(
    "paste",
    reporting((event) => take(event, event.clipboardData)),
  );
}

async function transferred(transfer) {
  // The items can be read only before the first await.
  const found = [...transfer.items]
    .filter((item) => item.kind === "file")
    .map((item) => {
      const entry = item.webkitGetAsEntry();
      return entry?.isDirectory ? walk(entry) : withPaths([item.getAsFile()]);
    });
  return (await Promise.all(found)).flat();
}

async function walk(entry) {
  if (entry.isFile) {
    const file = await new Promise((resolve, reject) => entry.file(resolve, reject));
    return [{ file, path: entry.fullPath.slice(1) }];
  }
  const reader = entry.createReader();
  const next = () => new Promise((resolve, reject) => reader.readEntries(resolve, reject));
  const entries = [];
  for (let some = await next(); some.length; some = await next()) entries.push(...some);
  return (await Promise.all(entries.filter(({ name }) => !isHidden(name)).map(walk))).flat();
}

/**
 * Files by the class that their folder names; loose files are under "". Each folder is a class, unless there
 * is only one and it holds folders rather than images: then each of those is.
 */
export function byClassFolder(files) {
  const parts = files.map(({ path }) => path.split("/"));
  const atDepth = (depth) => parts.filter((steps) => steps.length === depth).length;
  const oneRoot = parts.every((steps) => steps.length > 1 && steps[0] === parts[0][0]);
  const level = oneRoot && atDepth(2) < parts.length / 2 ? 1 : 0;
  return Map.groupBy(files, (_, index) =>
    parts[index].length > level + 1 ? parts[index][level].normalize("NFC").trim() : "",
  );
}
