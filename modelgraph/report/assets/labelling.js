// What only `label` has: absent landmarks, and the model's progress.

// The held-out error against the number of labels.
function curve(history) {
  const [width, height] = [216, 46];
  const [most, worst] = [0, 1].map((k) => Math.max(...history.map((entry) => entry[k])));
  const first = history[0][0];
  const points = history.map(([count, error]) => [4 + ((width - 8) * (count - first)) / (most - first), 4 + (height - 5) * (1 - error / worst)]);
  const dots = points.map(([cx, cy], i) =>
    svg("circle", { cx, cy, r: 2.5 }, svg("title", {}, `${figure(history[i][1])} with ${counted(history[i][0], "label")}`)),
  );
  const axis = html("p", { class: "quiet axis" }, html("span", {}, String(first)), html("span", {}, counted(most, "label")));
  return [svg("svg", { width, height }, svg("path", { d: pathOf(points) }), dots), axis];
}

function showTraining({ cases: count, training, message, errors }) {
  const state = count ? `Trained on ${counted(count, "case")}.` : "No model yet.";
  const scores = errors.flatMap(({ source, unit, history }) => [
    html("p", { class: "score" }, `Held-out error${errors.length > 1 ? `, ${source}` : ""}`, html("b", {}, `${figure(history.at(-1)[1])} ${unit}`)),
    ...(history.length > 1 ? curve(history) : []),
  ]);
  const note = message ? [html("p", { class: "quiet refusal" }, message)] : [];
  $("training").replaceChildren(html("p", { id: "trained" }, training ? `${state} Training…` : state), ...note, ...scores);
}

async function watchTraining(before = {}) {
  const status = await ask("/status").catch(() => before);
  if (JSON.stringify(status) !== JSON.stringify(before)) {
    backend.suggested = status.suggested;
    showTraining(status);
    // The first model fills in the open case. Later ones wait for the next drag, so that nothing moves unasked.
    if (status.cases && !before.cases && scene.one && !scene.frozen) {
      backend.fitted = "";
      backend.changed();
    }
  }
  setTimeout(() => watchTraining(status), POLL);
}

function markAbsent() {
  const { source, index } = scene.chosen ?? nextToPlace() ?? {};
  if (index === undefined) return tell("Choose a landmark first.", "review");
  const isAbsent = pinsOf(fitOf(source)).get(index) === null;
  scene.chosen = null;
  setPin(source, index, isAbsent ? undefined : null);
}

async function connectLabelling() {
  if (about.designing) return connectDesign();
  on("absent", "click", markAbsent);
  await watchTraining();
}

if (mode === "label" && !about.designing) KEYS.splice(5, 0, [["x"], "X", "mark it as absent, or present again", markAbsent]);
