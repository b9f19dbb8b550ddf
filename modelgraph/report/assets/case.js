// The open case: its fits and panes, and what is chosen in it.

const scene = {
  one: null,
  fits: [], // one for each source that the case has
  constructions: null, // what to draw for each measure
  viewers: [],
  active: null, // the pane that the keyboard acts on
  chosen: null, // {source, index}
  measure: null,
  stage: 0,
  frozen: false, // while the case is being stored
};

const isFinal = () => scene.stage === about.stages.length - 1;
const isShown = (layer) => $("layers").elements[layer].checked;
const isChosen = (source, index) => scene.chosen?.source === source && scene.chosen.index === index;
const fitOf = (source) => scene.fits.find((fit) => fit.source === source);
const drawViewers = () => scene.viewers.forEach((viewer) => viewer.draw());

function pinsOf(fit) {
  const own = isFinal() ? edits.of(scene.one).pins.filter(([source]) => source === fit.source) : [];
  return new Map(own.map(([, index, point]) => [index, point]));
}

// As they are shown: pins win over the fit, and what is absent or not yet placed is NaN.
function pointsOf(fit) {
  const points = [...(fit.stages[scene.stage] ?? fit.points)];
  const { dimension } = about.sources[fit.source];
  for (const [index, point] of pinsOf(fit)) points[index] = point ?? Array(dimension).fill(NaN);
  return points;
}

// Every landmark of the case's structures, each once.
function landmarks() {
  return scene.fits.filter((fit) => !fit.solid).flatMap(({ source }) =>
    [...new Set(nodesOf(source).flatMap((node) => node.indices))].sort((a, b) => a - b).map((index) => ({ source, index })),
  );
}

// From the `landmarks` and the `details` that report/views.py gives of a case. Either may be missing.
function fitsOf({ landmarks, details }) {
  return (landmarks ?? []).flatMap((fit, source) => {
    if (!fit) return [];
    const more = details?.sources[source];
    return {
      ...fit,
      ...more,
      source,
      points: unpack(fit.points),
      stages: more?.stages.map(unpack) ?? [],
      ellipses: more?.ellipses.map(unpack),
      radii: more && unpack(more.radii),
      truth: more?.truth && unpack(more.truth),
    };
  });
}

function showCase(one, view) {
  const fits = fitsOf(view);
  if (held) cancelDrag();
  Object.assign(scene, { one, fits, constructions: view.details?.constructions, chosen: null });
  scene.viewers = fits.flatMap(viewersOf);
  scene.active = scene.viewers[0];
  $("panes").replaceChildren(...scene.viewers.map((viewer) => viewer.element));
  $("layers").elements.truth.parentElement.hidden = $("key").lastChild.hidden = !fits.some((fit) => fit.truth && !fit.solid);
  const stageButton = (name, stage) => html("button", { onclick: () => showStage(stage), title: name }, name);
  $("stages").replaceChildren(...about.stages.map(stageButton));
  $("stages").hidden = !fits.some((fit) => fit.stages.length);
  showStage(about.stages.length - 1);
  expose();
}

// A new fit of the open case. Its panes stay where they are.
function showRefit(view) {
  for (const { panes, cursor, ...fit } of fitsOf(view)) Object.assign(fitOf(fit.source), fit);
  scene.constructions = view.details?.constructions;
  redraw();
}

function showStage(stage) {
  scene.stage = stage;
  choose($("stages").children, $("stages").children[stage]);
  redraw();
}

function redraw() {
  backend.show();
  drawViewers(); // first, since it asks for sizes, which would lay out the panel too
  showFindings();
  for (const viewer of scene.viewers) viewer.element.classList.toggle("active", viewer === scene.active);
}

function expose() {
  for (const viewer of scene.viewers) viewer.picture?.paint();
  const fit = backend.exact && scene.active?.picture?.fit;
  for (const [id, value] of Object.entries(fit ? windowOf(fit) : { level: NaN, width: NaN })) {
    $(`${id}-value`).textContent = fit ? figure(value, windowOf(fit).width) : "";
  }
}

function chooseLandmark(source, index) {
  scene.chosen = { source, index };
  const fit = fitOf(source);
  const point = pointsOf(fit)[index];
  if (isFinitePoint(point)) {
    fit.cursor = [...point];
    for (const viewer of scene.viewers) if (viewer.fit === fit) viewer.reveal(point);
  }
  if (scene.active.fit !== fit) scene.active = scene.viewers.find((viewer) => viewer.fit === fit);
  redraw();
  $("landmarks").querySelector(".landmark[aria-pressed=true]")?.scrollIntoView({ block: "nearest" });
}

function chooseNothing() {
  scene.chosen = null;
  redraw();
}

function chooseMeasure(m) {
  scene.measure = m;
  redraw();
  $("facts").querySelector(".measure[aria-pressed=true]")?.scrollIntoView({ block: "nearest" });
}

// As one step to undo. See `withPin` for the point.
function setPin(source, index, point) {
  const editable = scene.viewers.some((viewer) => viewer.fit.source === source && viewer.editable);
  if (editable) edits.change(scene.one, edits.withPin(scene.one, source, index, point));
}
