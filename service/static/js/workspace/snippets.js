// The curl and Python that do what is on screen. Names and paths are quoted, so they stay text there too.

import { apiKey } from "../lib/key.js";
import { backboneOf, newWorkspace, soundExamples, namedClasses } from "./state.js";

const address = (path) => new URL(path, document.baseURI).href;
const shell = (text) => `'${text.replaceAll("'", "'\\''")}'`;
const curlText = (text) => `"${text.replace(/["\\]/g, "\\$&")}"`;
const python = JSON.stringify; // a JSON string or number is a Python one too

function queryPaths(space) {
  const paths = space.queries.filter((query) => !query.error).map(({ path }) => path);
  return paths.length ? paths : ["photo.jpg"];
}

/** The options that differ from the defaults. A saved classifier holds its own backbone and method. */
function options(space) {
  const usual = newWorkspace();
  const given = ({ options: { method, false_rejection_rate } }, backbone) =>
    space.saved ? { false_rejection_rate } : { backbone, method, false_rejection_rate };
  const defaults = given(usual, backboneOf(usual));
  return Object.entries(given(space, backboneOf(space))).filter(([name, value]) => value !== defaults[name]);
}

export function curlCommand(space) {
  const lines = [
    `curl ${shell(address(space.saved ? `${space.saved.path}/predict` : "episodes"))}`,
    ...(apiKey() ? ['-H "Authorization: Bearer $FEWSIGHT_API_KEY"'] : []),
    ...(space.saved ? [] : namedClasses(space).flatMap(classParts)),
    ...queryPaths(space).map((path) => part("query", { path })),
    ...options(space).map(([name, value]) => part(name, { text: String(value) })),
  ];
  return lines.join(" \\\n  ");
}

function classParts(group) {
  const examples = soundExamples(group).map(({ path }) => part(`support[${group.name}]`, { path }));
  return [
    ...(examples.length ? examples : [part(`support[${group.name}]`, { text: "" })]),
    ...(group.description ? [part(`description[${group.name}]`, { text: group.description })] : []),
  ];
}

/** One form field, holding a file or text. */
function part(name, { path, text }) {
  const plain = (value) => (/^[\w./][\w./-]*$/.test(value) ? value : curlText(value));
  const content = path ? `@${plain(path === "-" ? "./-" : path)}` : text && plain(text);
  if (!/[=\\]/.test(name)) return `-F ${shell(`${name}=${content}`)}`;
  // curl ends a name at its first "=" and leaves "\" unescaped, so such a name goes in a header of its own.
  const header = `Content-Disposition: form-data; name=${curlText(name)}${path ? '; filename="example"' : ""}`;
  return `-F ${shell(`x=${content};headers=${curlText(header)}`)}`;
}

export function pythonProgram(space) {
  const groups = space.saved ? [] : namedClasses(space);
  const described = groups.some(({ description }) => description);
  const call = space.saved ? `classifiers.predict(${python(space.saved.id)}` : "classify(classes";
  const keywords = options(space).map(([name, value]) => `, ${name}=${python(value)}`);
  return [
    `from fewsight_client import ${described ? "Class, " : ""}Client`,
    "",
    `client = Client(${python(address(".").replace(/\/$/, ""))})`,
    ...(space.saved ? [] : ["classes = {", ...groups.map(pythonClass), "}"]),
    `photos = ${pythonList(queryPaths(space), "")}`,
    `for answer in client.${call}, photos${keywords.join("")}):`,
    "    print(answer.id, answer.label, answer.confidence)",
  ].join("\n");
}

function pythonClass(group) {
  const paths = pythonList(
    soundExamples(group).map(({ path }) => path),
    "    ",
  );
  const value = group.description ? `Class(${paths}, description=${python(group.description)})` : paths;
  return `    ${python(group.name)}: ${value},`;
}

function pythonList(texts, indent) {
  const items = texts.map((text) => python(text));
  const line = `[${items.join(", ")}]`;
  return line.length < 70 ? line : `[\n${items.map((text) => `${indent}    ${text},\n`).join("")}${indent}]`;
}
