// What the pointer does in a pane.

const REACH = 12; // how near the pointer must be to a landmark, in screen pixels
const REACH_WHILE_PLACING = 5;
const SLACK = 3; // how far it moves before a click becomes a drag
const WHEEL_STEP = 40; // of scrolling, for one slice

let held = null; // the drag under way

// The nearest landmark, or else the nearest place on a surface's cut, which stands for the vertex nearest to it.
function targetAt(viewer, position) {
  if (!isShown("landmarks")) return null;
  const away = (target) => distance(target.position, position);
  const near = (target) => target && away(target) < (backend.placing() ? REACH_WHILE_PLACING : REACH) && target;
  const landmark = near(least(viewer.targets, away));
  const onCuts = viewer.pieces.map(({ ends, corners }) => ({ position: nearestOnSegment(position, ...ends), corners }));
  const onCut = !landmark && near(least(onCuts, away));
  if (!onCut) return landmark;
  const [point, points, pinned] = [viewer.pointAt(onCut.position), pointsOf(viewer.fit), pinsOf(viewer.fit)];
  const free = onCut.corners.filter((index) => !pinned.has(index)); // a pin on another slice stays there
  const index = least(free.length ? free : onCut.corners, (index) => distance(points[index], point));
  return { index, point, position: onCut.position, kind: "surface" };
}

// What lies under the pointer, which also changes when the slice or the view does.
function describe(viewer) {
  const { fit, pointer: position } = viewer;
  if (!position) return void (viewer.readout.textContent = "");
  const [target, unit] = [targetAt(viewer, position), unitOf(viewer.source)];
  const words = [`${(target?.point ?? viewer.pointAt(position)).map((value) => value.toFixed(1)).join(", ")} ${unit}`];
  const value = backend.exact ? viewer.picture?.valueAt(viewer.sharesAt(position)) : NaN;
  if (target) words.unshift(landmarkName(fit.source, target.index));
  else if (Number.isFinite(value)) words.push(`value ${+value.toPrecision(6)}`);
  if (target && isFinal()) words.push(target.kind);
  const radius = target && isFinal() && target.kind !== "pinned" && fit.radii?.[target.index][0];
  if (radius) words.push(`95% within ${figure(radius, radius)} ${unit}`);
  viewer.readout.textContent = target || fit.given ? words.join("  ·  ") : "";
  viewer.overlay.style.cursor = viewer.editable && (target || backend.placing()) ? "crosshair" : "";
}

function drag(position) {
  const { viewer, target } = held;
  const shift = position.map((value, k) => value - held.position[k]);
  const starts = !held.moved;
  if (starts && Math.hypot(...shift) < SLACK) return;
  held.moved = true;
  if (held.exposure) {
    $("window").value = held.exposure[0] + shift[0] / 100;
    $("level").value = held.exposure[1] + shift[1] / 500;
    expose();
  } else if (held.editing) {
    if (starts) edits.remember(viewer.one);
    scene.chosen = { source: viewer.fit.source, index: target.index };
    const point = viewer.pointAt(target.position.map((value, k) => value + shift[k]));
    edits.replace(viewer.one, edits.withPin(viewer.one, viewer.fit.source, target.index, point));
  } else viewer.panBy(shift, held.middle);
}

function cancelDrag() {
  const { editing, moved, viewer, middle } = held;
  held = null;
  if (editing && moved) edits.replace(...edits.past.pop());
  else viewer.panBy([0, 0], middle);
}

function click({ viewer, target, position }) {
  const { fit } = viewer;
  if (target && target.kind !== "surface") {
    // Unnoticed, a click that placed nothing would give each later point the wrong name.
    if (backend.placing()) tell(`That click chose ${ownName(fit.source, target.index)}. To place a point so near it, zoom in.`, "review");
    chooseLandmark(fit.source, target.index);
  } else if (viewer.editable && backend.placing()) {
    tell("");
    backend.place(fit, viewer.pointAt(position));
  } else {
    if (viewer.slider) fit.cursor = viewer.pointAt(position);
    chooseNothing();
  }
}

function gestures(viewer) {
  let scrolled = 0;
  const positionOf = (event) => {
    const { left, top } = viewer.overlay.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  };
  return {
    onpointerdown: (event) => {
      if (held) return;
      const position = positionOf(event);
      const target = event.button === 0 && targetAt(viewer, position);
      const exposure = event.button === 2 && [$("window").valueAsNumber, $("level").valueAsNumber];
      held = { viewer, position, target, exposure, middle: viewer.middle, editing: target && viewer.editable };
      scene.active = viewer;
      document.activeElement.blur();
      viewer.overlay.setPointerCapture(event.pointerId);
    },
    onpointermove: (event) => {
      viewer.pointer = positionOf(event);
      if (held?.viewer === viewer) drag(viewer.pointer);
      describe(viewer);
    },
    onpointerup: (event) => {
      const ended = held;
      held = null;
      if (ended && !ended.moved && event.button === 0) click(ended);
      else if (ended?.editing) backend.changed();
    },
    onpointercancel: () => held && cancelDrag(),
    onpointerleave: () => {
      viewer.pointer = null;
      describe(viewer);
    },
    oncontextmenu: (event) => event.preventDefault(),
    ondblclick: (event) => {
      const target = viewer.editable && targetAt(viewer, positionOf(event));
      if (target && target.kind !== "pinned") setPin(viewer.fit.source, target.index, target.point);
    },
    onwheel: (event) => {
      event.preventDefault();
      if (held) return;
      const amount = event.deltaY * (event.deltaMode ? 30 : 1);
      scene.active = viewer;
      if (!viewer.slider || event.ctrlKey) viewer.zoomBy(Math.exp(-amount / 400), positionOf(event));
      else if (Math.abs((scrolled += amount)) >= WHEEL_STEP) {
        viewer.page(-Math.sign(scrolled));
        scrolled = 0;
      }
    },
  };
}
