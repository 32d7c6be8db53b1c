// Taking photos with a camera.

import { openDialog } from "../lib/dialogs.js";
import { button, h, icon } from "../lib/dom.js";
import { count } from "../lib/format.js";

const ADVICE = {
  NotAllowedError: "The browser did not let this page use the camera. Allow it in the site's settings.",
  NotFoundError: "This device has no camera.",
  NotReadableError: "Another program is using the camera. Close it and try again.",
};

export async function openWebcam(title, receive) {
  if (!navigator.mediaDevices) {
    throw new Error("Browsers give the camera only to pages on localhost or HTTPS. Choose files instead.");
  }
  const stream = await navigator.mediaDevices
    .getUserMedia({ video: { facingMode: "environment", width: { ideal: 960 } } })
    .catch((error) => {
      throw new Error(ADVICE[error.name] ?? `The camera did not start: ${error.message}`);
    });
  const video = h("video", { autoplay: true, playsinline: true });
  const tally = h("span", { class: "muted", role: "status" }, "Vary the angle and the background.");
  let taken = 0;
  const onclick = async () => {
    video.animate({ opacity: [0.3, 1] }, 250);
    const file = await snapshot(video);
    receive([{ file, path: file.name }]);
    tally.textContent = `${count((taken += 1), "photo")} added`;
  };
  const shutter = button({ class: "primary", disabled: true, onclick }, icon("camera"), "Take photo");
  const done = button({ onclick: () => dialog.close() }, "Done");
  const dialog = openDialog(title, "wide", video, h("footer", {}, tally, done, shutter));
  dialog.addEventListener("close", () => stream.getTracks().forEach((track) => track.stop()));
  video.addEventListener("playing", () => {
    shutter.disabled = false;
    shutter.focus();
  });
  video.srcObject = stream;
}

async function snapshot(video) {
  const canvas = new OffscreenCanvas(video.videoWidth, video.videoHeight);
  canvas.getContext("2d").drawImage(video, 0, 0);
  const blob = await canvas.convertToBlob({ type: "image/jpeg", quality: 0.92 });
  return new File([blob], `camera-${Date.now()}.jpg`, { type: blob.type });
}
