// The keyboard. The page's help is made from this table.

const PAN = 80; // screen pixels
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

// The item `count` places after the one at `place`, going round. With none chosen, the first or the last.
const cycled = (items, place, count) => items.at(place < 0 ? Math.min(count, 0) : (place + count) % items.length);

function stepLandmark(count) {
  const all = landmarks();
  const next = cycled(all, all.findIndex(({ source, index }) => isChosen(source, index)), count);
  if (next) chooseLandmark(next.source, next.index);
}

function stepMeasure() {
  const given = [null, ...(scene.one.measures ?? []).flatMap((own, m) => (own ? m : []))];
  chooseMeasure(cycled(given, given.indexOf(scene.measure), 1));
}

function chosenPoint() {
  const point = scene.chosen && pointsOf(fitOf(scene.chosen.source))[scene.chosen.index];
  return point && isFinitePoint(point) ? point : null;
}

// By screen pixels, so that zooming in makes it finer. Up and Down step through the cases if no landmark is chosen.
function nudge(key, event) {
  const [point, viewer] = [chosenPoint(), scene.active];
  if (!point || viewer.fit.solid || viewer.fit.source !== scene.chosen.source) return list.step(ARROWS[key][1]);
  const moved = viewer.pointAt(viewer.place(point).map((value, k) => value + ARROWS[key][k] * (event.shiftKey ? 10 : 1)));
  if (viewer.depth !== null) moved[viewer.depth] = point[viewer.depth];
  setPin(scene.chosen.source, scene.chosen.index, moved);
}

function pinHere() {
  const viewer = scene.active;
  if (viewer?.editable && backend.placing()) backend.place(viewer.fit, viewer.pointAt(viewer.centre));
  else if (chosenPoint()) setPin(scene.chosen.source, scene.chosen.index, chosenPoint());
}

function pan(key) {
  const [x, y] = { a: [1, 0], d: [-1, 0], w: [0, 1], s: [0, -1] }[key];
  scene.active?.panBy([x * PAN, y * PAN]);
}

function turnPages(key) {
  const count = key === "PageUp" ? 1 : -1;
  if (scene.active?.slider) scene.active.page(count);
  else list.step(-10 * count);
}

function stepPane() {
  scene.active = cycled(scene.viewers, scene.viewers.indexOf(scene.active), 1);
  if (scene.active?.fit.source !== scene.chosen?.source) scene.chosen = null;
  redraw();
}

// The keys, their name in the help, what they do, and how. A backend adds its own.
const KEYS = [
  [["j", "k"], "J, K", "next and previous case", (key) => list.step(key === "j" ? 1 : -1)],
  [["n", "p"], "N, P", "choose the next and previous landmark", (key) => stepLandmark(key === "n" ? 1 : -1)],
  [Object.keys(ARROWS), "Arrows", "nudge it, further with Shift; with none chosen, step through the cases", nudge],
  [[" "], "Space", "pin it where it is, or place the next point in the middle of the pane", pinHere],
  [["Delete", "Backspace"], "Delete", "remove its pin", () => scene.chosen && backend.remove(scene.chosen)],
  [["Escape"], "Escape", "cancel a drag, or choose nothing", chooseNothing],
  [["Ctrl+z"], "Ctrl+Z", "undo, or with Shift redo", (_, event) => (event.shiftKey ? edits.redo() : edits.undo())],
  [["Ctrl+y"], "Ctrl+Y", "redo", edits.redo],
  [["m"], "M", "draw the next measure", stepMeasure],
  [["w", "a", "s", "d"], "W, A, S, D", "pan", pan],
  [["+", "=", "-"], "+, −", "zoom", (key) => $(key === "-" ? "zoom-out" : "zoom-in").click()],
  [["0"], "0", "reset the view", () => $("zoom-reset").click()],
  [["PageUp", "PageDown"], "Page Up, Down", "next and previous slice, or ten cases on", turnPages],
  [["v"], "V", "go to the next pane", stepPane],
  [["?"], "?", "show these keys", () => $("keys").showModal()],
];

// A field or a control that has the focus keeps the keys that work it.
function isTaken(target, key) {
  if (target.matches("select, [type=text], [type=search]")) return true;
  if (target.matches("[type=range]")) return key in ARROWS || key.startsWith("Page");
  return target.matches("button, input") && [" ", "Enter"].includes(key);
}

function connectKeys() {
  const row = ([, name, meaning]) => html("tr", {}, html("td", {}, html("kbd", {}, name)), html("td", {}, meaning));
  $("key-table").append(...KEYS.map(row));
  on("help", "click", () => $("keys").showModal());
  // A clicked control gives the focus back, so that Enter does not press it again.
  addEventListener("click", (event) => event.detail && event.target.closest("button, [type=checkbox], [type=range]")?.blur(), true);
  addEventListener("keydown", (event) => {
    const { target } = event;
    const key = (event.ctrlKey || event.metaKey ? "Ctrl+" : "") + (event.key.length > 1 ? event.key : event.key.toLowerCase());
    if ($("cases").hidden || $("keys").open || event.altKey || !scene.one) return;
    if (held) return key === "Escape" && cancelDrag();
    if (isTaken(target, key)) return ["Escape", "Enter"].includes(key) && target.matches("select, input") && target.blur();
    const action = KEYS.find(([keys]) => keys.includes(key))?.[3];
    if (!action) return;
    event.preventDefault();
    action(key, event);
  });
}
