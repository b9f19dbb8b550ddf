// The first image of a folder that has no graph: the user places and names the points, and groups them into structures.
//
// A design has `structures`, each {name, outline}, and `points`, each {name, structure}. Point i lies at pin i.

const OUTLINES = { none: "points", open: "open outline", closed: "closed outline" };
const NO_DESIGN = { structures: [{ name: "structure_1", outline: "none" }], points: [] };

let growing = 0; // the structure that new points join
const designOf = () => edits.of(scene.one).design ?? NO_DESIGN;
const redesign = (changes, pins = edits.of(scene.one).pins) => edits.change(scene.one, { pins, design: { ...designOf(), ...changes } });
const withItem = (items, place, changes) => items.with(place, { ...items[place], ...changes });
const membersOf = (structure) => designOf().points.flatMap((point, index) => (point.structure === structure ? index : []));

function unusedName(stem, items) {
  let number = items.length + 1;
  while (items.some(({ name }) => name === `${stem}${number}`)) number++;
  return `${stem}${number}`;
}

function addPoint(fit, point) {
  const { points } = designOf();
  scene.chosen = { source: 0, index: points.length };
  const added = { name: unusedName("p", points), structure: growing };
  redesign({ points: [...points, added] }, edits.withPin(scene.one, 0, points.length, point).pins);
  $("design").querySelector(".landmark[aria-pressed=true]").scrollIntoView({ block: "nearest" });
}

function removePoint({ index }) {
  scene.chosen = null;
  const pins = edits.of(scene.one).pins.toSpliced(index, 1).map(([source, , point], i) => [source, i, point]);
  redesign({ points: designOf().points.toSpliced(index, 1) }, pins);
}

function addStructure() {
  const { structures } = designOf();
  growing = structures.length;
  redesign({ structures: [...structures, { name: unusedName("structure_", structures), outline: "none" }] });
}

// Typing changes the design but leaves the panel alone, or the field would lose the focus.
let typing = false;
function nameField(label, name, rename, attributes = {}) {
  let typed = false;
  const oninput = ({ target }) => {
    if (!typed) edits.remember(scene.one);
    typed = typing = true;
    edits.replace(scene.one, { pins: edits.of(scene.one).pins, design: { ...designOf(), ...rename(target.value) } });
    typing = false;
  };
  return html("input", { type: "text", value: name, "aria-label": label, spellcheck: false, oninput, ...attributes });
}

function menu(label, options, chosen, change) {
  const items = options.map(([value, text]) => html("option", { value, ...(value === chosen && { selected: "" }) }, text));
  return html("select", { "aria-label": label, onchange: ({ target }) => redesign(change(target.value)) }, items);
}

function pointRow(index) {
  const { points, structures } = designOf();
  const change = (changes) => ({ points: withItem(designOf().points, index, changes) });
  const onfocus = () => {
    scene.chosen = { source: 0, index };
    drawViewers();
  };
  const options = structures.map(({ name }, place) => [place, name]);
  return html(
    "div",
    { class: "landmark", "aria-pressed": isChosen(0, index) },
    nameField("The point's name", points[index].name, (name) => change({ name }), { onfocus }),
    structures.length > 1 && menu("Its structure", options, points[index].structure, (place) => change({ structure: +place })),
    html("button", { class: "remove", "aria-label": "Remove this point", onclick: () => removePoint({ index }) }, "×"),
  );
}

function structureRows({ name, outline }, place) {
  const change = (changes) => ({ structures: withItem(designOf().structures, place, changes) });
  const radio = { type: "radio", name: "growing", title: "New points join this structure", onchange: () => (growing = place) };
  const heading = html(
    "div",
    { class: "structure" },
    html("input", { ...radio, style: `accent-color: ${about.nodes[place].colour}`, ...(place === growing && { checked: "" }) }),
    nameField("The structure's name", name, (name) => change({ name })),
    menu("How its points join up", Object.entries(OUTLINES), outline, (outline) => change({ outline })),
  );
  return [heading, ...membersOf(place).map(pointRow)];
}

// The viewer draws the design as it would a graph.
function showDesign() {
  const { structures, points } = designOf();
  growing = Math.min(growing, structures.length - 1);
  if (scene.chosen?.index >= points.length) scene.chosen = null;
  about.sources[0].names = new Map(points.map(({ name }, index) => [index, name]));
  about.nodes = structures.map(({ name, outline }, place) => {
    const indices = membersOf(place);
    const outlines = outline === "none" || !indices.length ? [] : [[...indices.keys()]];
    const colour = about.colours.nodes[place % about.colours.nodes.length];
    return { name, colour, source: 0, indices, outlines, closed: outline === "closed" };
  });
  if (!typing) refill($("design"), structures.flatMap(structureRows));
  $("prompt").textContent = "Click each point that you want found, in order along any outline. F2 names it.";
  $("accept").disabled = !points.length;
}

function submitDesign() {
  const { one } = scene;
  const [{ pins }, { structures, points }] = [edits.of(one), designOf()];
  const own = (place) => membersOf(place).map((index) => ({ name: points[index].name, at: pins[index][2] }));
  const filled = structures.map((structure, place) => ({ ...structure, points: own(place) })).filter(({ points }) => points.length);
  return busy(async () => {
    await ask(`/cases/${one.id}/graph`, { structures: filled });
    edits.forget(one);
    edits.past = [];
    location.reload();
    await new Promise(() => {}); // busy until the page has gone
  });
}

function connectDesign() {
  const placing = () => true;
  Object.assign(backend, { placing, place: addPoint, remove: removePoint, show: showDesign, decide: submitDesign, changed() {} });
  on("new-structure", "click", addStructure);
}

if (about.designing) {
  const rename = () => $("design").querySelector(".landmark[aria-pressed=true] input")?.select();
  KEYS.splice(5, 0, [["F2"], "F2", "rename it", rename], [["g"], "G", "start a new structure", addStructure]);
}
