// "Try an example": a small task whose photos come with the server.

import { api } from "../lib/api.js";
import { addExamples, addQueries, classFor, newWorkspace, replaceWorkspace, workspace } from "./state.js";

export async function loadSample() {
  const { credit, photos } = await api("GET", "sample");
  replaceWorkspace({ ...newWorkspace(), options: workspace.options, credit });
  for (const { name, label, image } of photos) {
    const bytes = Uint8Array.from(atob(image), (character) => character.charCodeAt(0));
    const files = [{ file: new Blob([bytes]), path: name }];
    if (label === null) addQueries(files);
    else addExamples(classFor(label), files);
  }
  workspace.sampleVersion = workspace.version;
}
