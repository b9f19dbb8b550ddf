// The page's data, and making elements. Text only ever enters the page as text nodes.

const $ = (id) => document.getElementById(id);
const parsed = (script) => (script ? JSON.parse(script.textContent) : null);

const about = parsed($("about"));
// In order of doubt.
const cases = Array.from(document.querySelectorAll("script.case"), (script, id) => ({ ...parsed(script), id }));

for (const source of about.sources) source.names = new Map(source.names);

function filled(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else element.setAttribute(name, value);
  }
  for (const child of children.flat()) if (child) element.append(child);
  return element;
}

const html = (tag, attributes = {}, ...children) => filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// The rows of a table that `packed` wrote in Python.
function unpack({ low, step, codes }) {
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

function landmarkName(s, index) {
  const source = about.sources[s];
  const node = about.nodes.find((node) => node.source === s && node.indices.includes(index));
  return `${node.name} · ${source.names.get(index) ?? index}`;
}

function choose(buttons, chosen, attribute = "aria-pressed") {
  for (const button of buttons) button.setAttribute(attribute, button === chosen);
}
