// Starts the page: follows the address, and redraws the view on show whenever the state changes.

import { reporting } from "./lib/dialogs.js";
import { byId } from "./lib/dom.js";
import { apiKey, forgetKey } from "./lib/key.js";
import { watchFiles } from "./photos/files.js";
import { showTraining } from "./training/jobs.js";
import { classesView } from "./views/classes.js";
import { showLibrary } from "./views/library.js";
import { statusView } from "./views/status.js";
import { tabsView } from "./views/tabs.js";
import { hasUnsavedWork, mayLeave, toolbarView } from "./views/toolbar.js";
import { openSaved } from "./workspace/saving.js";
import { blankWorkspace, onChange, replaceWorkspace, workspace } from "./workspace/state.js";
import { work } from "./workspace/work.js";

const PAGES = { workspace: null, saved: showLibrary, training: showTraining };
const showStatus = statusView();
const workspaceViews = [toolbarView(), classesView(), tabsView()];
let drawing = false;
let opening = false;

function draw() {
  drawing = false;
  showStatus();
  byId("forget-key").hidden = !apiKey();
  const address = workspace.saved ? `#classifier/${workspace.saved.id}` : "#";
  byId("link-workspace").href = address;
  if (byId("workspace").hidden || opening) return;
  if ((location.hash || "#") !== address) history.replaceState(null, "", address);
  for (const view of workspaceViews) view(workspace);
}

function drawSoon() {
  if (!drawing) requestAnimationFrame(draw);
  drawing = true;
}

async function followAddress() {
  const [word, id] = location.hash.slice(1).split("/");
  const page = Object.hasOwn(PAGES, word) ? word : "workspace";
  for (const name of Object.keys(PAGES)) {
    byId(name).hidden = name !== page;
    byId(`link-${name}`).ariaCurrent = name === page ? "page" : null;
  }
  PAGES[page]?.();
  opening = byId("workspace").ariaBusy = word === "classifier" && id !== workspace.saved?.id;
  try {
    if (opening && (await mayLeave())) replaceWorkspace(await openSaved(id));
  } finally {
    opening = byId("workspace").ariaBusy = false;
    drawSoon();
  }
}

onChange(() => {
  work();
  drawSoon();
});
// Files that land on no zone are photos to classify, once there is something to classify them with.
watchFiles((event) => {
  if (byId("workspace").hidden || event.target.closest?.("dialog")) return null;
  return byId(workspace.classes.some((group) => group.name) ? "test" : "teach");
});
addEventListener("hashchange", reporting(followAddress));
addEventListener("resize", drawSoon);
addEventListener("beforeunload", (event) => hasUnsavedWork() && event.preventDefault());
byId("forget-key").onclick = async () => {
  if (!(await mayLeave())) return;
  forgetKey();
  replaceWorkspace(blankWorkspace());
  location.replace(location.pathname);
};

replaceWorkspace(blankWorkspace());
reporting(followAddress)();
