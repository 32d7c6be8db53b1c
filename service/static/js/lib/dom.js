// Building and updating elements. Strings always become text nodes, never markup.

const SVG = "http://www.w3.org/2000/svg";

export const byId = (id) => document.getElementById(id);

/** An element. `on…` attributes are listeners, `--…` are CSS variables, and false or null is left out. */
export const h = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes, ...children) =>
  fill(document.createElementNS(SVG, tag), attributes, children);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (!isPresent(value)) continue;
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else element.setAttribute(name, value === true ? "" : value);
  }
  show(element, ...children);
  return element;
}

const isPresent = (value) => value !== false && value !== null && value !== undefined;

/** Replace an element's children. Nested lists are flattened, and false or null is left out. */
export function show(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(isPresent));
}

/** Leaves equal text alone, so that screen readers do not repeat it and a selection survives. */
export function setText(element, text) {
  if (element.textContent !== text) element.textContent = text;
}

export const icon = (name) =>
  svg("svg", { class: "icon", "aria-hidden": "true" }, svg("use", { href: `#icon-${name}` }));

export const button = (attributes, ...children) => h("button", { type: "button", ...attributes }, children);

export const iconButton = (name, label, onclick, kind = "") =>
  button({ class: `icon-button ${kind}`, "aria-label": label, title: label, onclick }, icon(name));

export const meter = (share) => h("span", { class: "meter", "--share": share, "aria-hidden": "true" });

export const emptyState = (title, ...text) =>
  h("div", { class: "empty" }, h("strong", {}, title), h("p", {}, text));

/**
 * Returns a function that makes `parent` show a list of items. `create(item)` gives `{element, update}`.
 * Elements are kept while their item stays, and with them focus and typed text.
 */
export function liveList(parent, create, keyOf = (item) => item) {
  let views = new Map();
  return (items) => {
    const focused = document.activeElement;
    const next = new Map(items.map((item) => [keyOf(item), views.get(keyOf(item)) ?? create(item)]));
    for (const [key, view] of views) if (!next.has(key)) view.element.remove();
    views = next;
    items.forEach((item, index) => {
      const { element, update } = views.get(keyOf(item));
      if (parent.children[index] !== element) parent.insertBefore(element, parent.children[index] ?? null);
      update?.(item);
    });
    if (focused !== document.activeElement && parent.contains(focused))
      focused.focus({ preventScroll: true });
  };
}

/** Returns a function that calls `draw` only when its arguments differ from last time's. */
export function whenChanged(draw) {
  let last = null;
  return (...values) => {
    if (last?.length === values.length && values.every((value, index) => value === last[index])) return;
    last = values;
    draw(...values);
  };
}

export function download(blob, filename) {
  const href = URL.createObjectURL(blob);
  h("a", { href, download: filename }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
