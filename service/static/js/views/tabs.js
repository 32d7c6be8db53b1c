// The tabs of the "Test" panel. Only the one on show is drawn.

import { byId } from "../lib/dom.js";
import { changed } from "../workspace/state.js";
import { answersView } from "./answers.js";
import { codeView } from "./code.js";
import { mapView } from "./map.js";
import { reportView } from "./report.js";

const KEY_STEPS = { ArrowLeft: -1, ArrowRight: 1 };

export function tabsView() {
  const views = { answers: answersView(), map: mapView(), report: reportView(), code: codeView() };
  const names = Object.keys(views);
  let current = names[0];
  const select = (name) => {
    current = name;
    byId(`tab-${name}`).focus();
    changed();
  };
  names.forEach((name, index) => {
    byId(`tab-${name}`).onclick = () => select(name);
    byId(`tab-${name}`).onkeydown = ({ key }) =>
      KEY_STEPS[key] && select(names.at((index + KEY_STEPS[key]) % names.length));
  });
  return (space) => {
    for (const name of names) {
      Object.assign(byId(`tab-${name}`), {
        ariaSelected: name === current,
        tabIndex: name === current ? 0 : -1,
      });
      byId(`panel-${name}`).hidden = name !== current;
    }
    views[current](space);
  };
}
