// The "Code" tab.

import { toast } from "../lib/dialogs.js";
import { button, byId, emptyState, h, show, whenChanged } from "../lib/dom.js";
import { apiKey } from "../lib/key.js";
import { curlCommand, pythonProgram } from "../workspace/snippets.js";
import { namedClasses } from "../workspace/state.js";

export function codeView() {
  const draw = whenChanged((curl, python) => {
    const key = apiKey() && " Set FEWSIGHT_API_KEY to your key first.";
    const note = h("p", { class: "muted" }, "Run either in the folder that holds the files named here.", key);
    const empty = emptyState(
      "No code yet",
      "Add a class, and the curl and Python that do the same appear here.",
    );
    show(byId("panel-code"), curl ? [note, snippet("curl", curl), snippet("Python", python)] : empty);
  });
  return (space) => draw(namedClasses(space).length ? curlCommand(space) : "", pythonProgram(space));
}

function snippet(title, text) {
  const code = h("pre", { tabindex: 0, role: "group", "aria-label": title }, text);
  const onclick = async () => {
    try {
      await navigator.clipboard.writeText(text);
      toast(`Copied the ${title}.`);
    } catch {
      // Browsers keep the clipboard from pages on plain HTTP, localhost aside.
      getSelection().selectAllChildren(code);
      toast(`The ${title} is selected: copy it from there.`);
    }
  };
  const copy = button({ onclick, "aria-label": `Copy ${title}` }, "Copy");
  return [h("div", { class: "card-head" }, h("h3", {}, title), copy), code];
}
