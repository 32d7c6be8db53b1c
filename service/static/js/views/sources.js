// The buttons that add photos: from files, from a folder and from the camera.

import { reporting } from "../lib/dialogs.js";
import { pickFiles } from "../photos/files.js";
import { openWebcam } from "../photos/webcam.js";

/** Each source as `[icon, name, listener]`. `cameraTitle()` heads the camera's dialog. */
export const sources = (receive, cameraTitle) => [
  ["image", "Photos", () => pickFiles(receive)],
  ["folder", "Folder", () => pickFiles(receive, { folder: true })],
  ["camera", "Camera", reporting(() => openWebcam(cameraTitle(), receive))],
];
