// The page's data, and making elements. Text only ever enters the page as text nodes.

const $ = (id) => document.getElementById(id);
const parsed = (script) => (script ? JSON.parse(script.textContent) : null);
const on = (id, event, listener) => $(id).addEventListener(event, listener);

// "report", "evaluation", "label" or "review".
const mode = document.body.dataset.mode;
// Only an evaluation has several graphs. `about` is the one that is shown.
const graphs = parsed($("about"));
let about = graphs[0];
const cases = Array.from(document.querySelectorAll("script.case"), (script, id) => ({ ...parsed(script), id }));

for (const source of graphs.flatMap((graph) => graph.sources)) source.names = new Map(source.names);

function filled(element, attributes, children) {
  for (const name in attributes) {
    const value = attributes[name];
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// The rows of a table that `packed` or `listed` wrote in Python.
function unpack(table) {
  if (Array.isArray(table)) return table.map((row) => row.map((value) => value ?? NaN));
  const { low, step, codes } = table;
  const bytes = atob(codes);
  return Array.from({ length: bytes.length / 2 / low.length }, (_, row) =>
    low.map((first, column) => {
      const at = 2 * (row * low.length + column);
      const code = bytes.charCodeAt(at) + 256 * bytes.charCodeAt(at + 1);
      return code === 65535 ? NaN : first + code * step[column];
    }),
  );
}

const isFinitePoint = (point) => point.every(Number.isFinite);
const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const counted = (count, noun) => `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
const unitOf = (source) => (source.dimension === 2 ? "px" : "mm");

// With as many decimals as show `scale` to two digits.
function figure(value, scale = Math.abs(value) / 10) {
  const decimals = scale > 0 ? clamp(1 - Math.floor(Math.log10(scale)), 0, 6) : 0;
  return value.toFixed(decimals).replace("-", "−");
}

const nodesOf = (source) => about.nodes.filter((node) => node.source === source);
const ownName = (source, index) => about.sources[source].names.get(index) ?? String(index);
const landmarkName = (source, index) =>
  `${nodesOf(source).find((node) => node.indices.includes(index))?.name} · ${ownName(source, index)}`;

// The focus stays on the control at the same place, so that the next key does not act on the case.
function refill(element, children) {
  const controls = () => [...element.querySelectorAll("input, select, button")];
  const place = controls().indexOf(document.activeElement);
  element.replaceChildren(...children);
  controls()[place]?.focus();
}

function choose(buttons, chosen, attribute = "aria-pressed") {
  for (const button of buttons) button.setAttribute(attribute, button === chosen);
}

// A fault in the input or the server's absence, as opposed to a bug.
class Refusal extends Error {}

function tell(text, kind = "ok") {
  filled($("notice"), { class: `alert ${kind}` }, []).textContent = text;
}

// Marks the page as busy until the work ends, and shows why if it is refused.
let unfinished = 0;
async function busy(work) {
  document.body.setAttribute("aria-busy", ++unfinished > 0);
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    tell(error.message, "failed");
  } finally {
    document.body.setAttribute("aria-busy", --unfinished > 0);
  }
}

const crash = (error) => error && ($("crash").textContent = `The page has met a bug: ${error}`);
addEventListener("error", (event) => crash(event.error));
addEventListener("unhandledrejection", (event) => crash(event.reason));
