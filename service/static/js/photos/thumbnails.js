// Small copies of photos, made a few at a time and only when they scroll into view.

import { h, icon } from "../lib/dom.js";

const SIDE_PX = 360;
const AT_ONCE = 3;

const made = new WeakMap(); // photo -> Blob, or null where the browser cannot show its format
const waiting = new Map(); // frame -> photo
const photos = new WeakMap();
let running = 0;

const observer = new IntersectionObserver(
  (entries) => {
    for (const { target, isIntersecting } of entries) {
      if (isIntersecting) waiting.set(target, photos.get(target));
      else waiting.delete(target);
      if (!target.isConnected) observer.unobserve(target);
    }
    drain();
  },
  { rootMargin: "300px" },
);

/** A square frame that comes to show the photo. */
export function thumbnail(photo) {
  const frame = h("span", { class: "thumbnail", title: photo.name });
  if (made.has(photo)) {
    fill(frame, photo, made.get(photo));
  } else {
    photos.set(frame, photo);
    observer.observe(frame);
  }
  return frame;
}

/** An image that lets go of its blob once it has it. */
export function picture(blob, alt) {
  const src = URL.createObjectURL(blob);
  const release = () => URL.revokeObjectURL(src);
  return h("img", { src, alt, draggable: "false", onload: release, onerror: release });
}

const fill = (frame, photo, blob) => frame.append(blob ? picture(blob, photo.name) : icon("image"));

function drain() {
  for (const [frame, photo] of waiting) {
    if (running === AT_ONCE) return;
    waiting.delete(frame);
    observer.unobserve(frame);
    running += 1;
    reduce(photo).then((blob) => {
      fill(frame, photo, blob);
      running -= 1;
      drain();
    });
  }
}

async function reduce(photo) {
  if (!made.has(photo)) made.set(photo, await scaled(photo, SIDE_PX));
  return made.get(photo);
}

/** The photo with its shorter side at most `side`, or null. The server reads formats that browsers do not. */
export async function scaled(photo, side) {
  try {
    const bitmap = await createImageBitmap(await photo.load());
    const scale = Math.min(1, side / Math.min(bitmap.width, bitmap.height));
    const canvas = new OffscreenCanvas(Math.ceil(bitmap.width * scale), Math.ceil(bitmap.height * scale));
    const pen = canvas.getContext("2d");
    pen.fillStyle = "white";
    pen.fillRect(0, 0, canvas.width, canvas.height);
    pen.imageSmoothingQuality = "high";
    pen.drawImage(bitmap, 0, 0, canvas.width, canvas.height);
    bitmap.close();
    return await canvas.convertToBlob({ type: "image/jpeg", quality: 0.88 });
  } catch {
    return null;
  }
}
