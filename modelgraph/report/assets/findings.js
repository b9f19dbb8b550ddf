// The panel beside the panes: the open case's status, measures and landmarks.

const LONG_NODE = 200; // of a node with more landmarks, only the pinned ones are listed

function showFindings() {
  const { one } = scene;
  $("facts").replaceChildren(summary(one), ...(about.designing ? [] : [measures(one)]));
  showStructures();
  if (mode === "evaluation") return;
  $("reset").disabled = !edits.byCase.has(one);
  $("undo").disabled = !edits.past.length;
  $("redo").disabled = !edits.future.length;
}

function summary(one) {
  const units = [...new Set(scene.fits.filter((fit) => fit.given || fit.truth).map((fit) => unitOf(about.sources[fit.source])))].join(" and ");
  const fact = (label, value, text, title = "") =>
    value != null && html("div", { title }, html("dt", {}, label), html("dd", {}, text(value)));
  return html(
    "section",
    {},
    html("div", { class: "heading" }, html("h2", { id: "case-name" }, one.name), badge(one)),
    one.message && html("p", { id: "case-message", class: `alert ${one.status === "failed" ? "failed" : "review"}` }, one.message),
    html(
      "dl",
      {},
      fact("Doubt", one.doubt, (value) => value.toFixed(2), "Above 1, a case is for review."),
      fact("Mean error", one.error, (value) => `${figure(value)} ${units}`),
      fact("Dice", one.dice, (value) => value.toFixed(3)),
    ),
  );
}

// The span of the middle 98% of the study's values, in one measure and unit.
const spans = new Map();
function spanOf(m, unit) {
  const key = `${graphs.indexOf(about)} ${m} ${unit}`;
  if (!spans.has(key)) {
    const given = list.all.map((one) => one.measures?.[m]).filter((own) => own?.value != null && own.unit === unit);
    const values = Float64Array.from(given, (own) => own.value).sort();
    spans.set(key, [0.01, 0.99].map((share) => values[Math.round(share * (values.length - 1))]));
  }
  return spans.get(key);
}

// Rounding must not make a probability certain.
const percent = (share) => (share > 0.99 && share < 1 ? "over 99%" : share > 0 && share < 0.01 ? "under 1%" : `${Math.round(100 * share)}%`);

function numberRow(m, { value, low, high, unit = "", truth, probability }) {
  const { normal } = about.measures[m];
  const bounded = low != null && high != null;
  const text = (number) => figure(number, bounded && high > low ? high - low : Math.abs(value) / 100);
  const study = mode === "label" ? [] : spanOf(m, unit || undefined);
  const ends = [...study, ...(normal ?? []), value, low, high, truth].filter((number) => number != null);
  const [left, right] = [Math.min(...ends), Math.max(...ends)];
  const at = (number) => (100 * (number - left)) / (right - left || 1);
  const bar = (kind, from, to, title = "") =>
    html("i", { class: kind, title, style: `left: ${at(from)}%; width: ${at(to) - at(from)}%` });
  const notes = [
    bounded && `95% interval ${text(low)} to ${text(high)}`,
    truth != null && `label ${text(truth)}`,
    probability != null && `${percent(probability)} likely to be outside the normal range`,
  ];
  return [
    html("b", {}, `${text(value)}${unit === "°" ? "" : " "}${unit}`.trim()),
    (normal || study.length > 0) && html(
      "div",
      { class: "range" },
      normal && bar("normal", normal[0] ?? left, normal[1] ?? right, "The normal range"),
      study[0] != null && bar("study", ...study, `Most cases of this study: ${study.map(text).join(" to ")}`),
      bounded && bar("interval", low, high),
      truth != null && bar("label", truth, truth),
      bar("estimate", value, value),
    ),
    html("span", { class: "quiet whole" }, notes.filter(Boolean).join(" · ")),
  ];
}

function classRow({ category, probability, truth }) {
  const notes = [probability != null && `${percent(probability)} probable`, truth && `label ${truth}`];
  return [html("b", {}, category), html("span", { class: "quiet whole" }, notes.filter(Boolean).join(" · "))];
}

function measure(m, own) {
  const chosen = scene.measure === m;
  return html(
    "div",
    { class: "measure", role: "button", "aria-pressed": chosen, onclick: () => chooseMeasure(chosen ? null : m) },
    html("span", { class: "name" }, about.measures[m].name),
    own.evidence && own.evidence !== "seen" && html("span", { class: "badge review" }, own.evidence),
    own.value == null ? html("b", { class: "quiet" }, "not given") : own.category ? classRow(own) : numberRow(m, own),
  );
}

function measures(one) {
  const rows = (one.measures ?? []).flatMap((own, m) => (own ? measure(m, own) : []));
  const stale = rows.length && mode === "report" && edits.byCase.has(one);
  if (stale) rows.unshift(html("p", { id: "stale", class: "alert review" }, "These are from before your corrections."));
  return html("section", rows.length ? {} : { hidden: "" }, html("h3", {}, "Measures"), rows);
}

// All that a landmark's row shows.
function landmarkFacts(fit, index, point, pinned) {
  const fitted = EVIDENCE[fit.evidence[index]];
  const doubted = ["weak", "predicted"].includes(fitted) && fitted;
  const kind = isFinitePoint(point) ? (pinned ? "pinned" : doubted) : pinned ? "absent" : "not placed";
  const error = fit.truth && distance(point, fit.truth[index]);
  return { source: fit.source, index, name: ownName(fit.source, index), kind, error, chosen: isChosen(fit.source, index) };
}

function landmarkRow({ source, index, name, kind, error, chosen }) {
  const free = (event) => {
    event.stopPropagation();
    setPin(source, index, undefined);
  };
  const colour = { pinned: "pin", weak: "review", predicted: "review" }[kind] ?? "todo";
  return html(
    "div",
    { class: "landmark", role: "button", "aria-pressed": chosen, onclick: () => chooseLandmark(source, index) },
    html("span", { class: "name" }, name),
    kind && html("span", { class: `badge ${colour}` }, kind),
    Number.isFinite(error) && html("span", { class: "error" }, `${error.toFixed(1)} ${unitOf(about.sources[source])}`),
    ["pinned", "absent"].includes(kind) && html("button", { class: "remove", "aria-label": "Remove this pin", onclick: free }, "×"),
  );
}

function structureRow({ node, colour, size, doubted }) {
  const flags = doubted.map(([kind, count]) => count && html("span", { class: "badge review" }, `${count} ${kind}`));
  const swatch = html("i", { style: `background: ${colour}` });
  const points = html("span", { class: "quiet" }, counted(size, "point"));
  return html("div", { class: "structure" }, swatch, html("span", { class: "name" }, node), flags, points);
}

// Only the rows that have changed are made again, as this runs at every move of a drag.
let listed = [];
function showStructures() {
  const rows = (about.designing ? [] : scene.fits).flatMap((fit) => {
    const [points, pinned] = [pointsOf(fit), pinsOf(fit)];
    return nodesOf(fit.source).flatMap(({ name, colour, indices, faces }) => {
      const doubted = ["w", "p"].map((letter) => [EVIDENCE[letter], indices.filter((i) => fit.evidence[i] === letter).length]);
      const shown = indices.filter((index) => (!faces && indices.length <= LONG_NODE) || pinned.has(index));
      const own = shown.map((index) => landmarkFacts(fit, index, points[index], pinned.has(index)));
      return [{ node: name, colour, size: indices.length, doubted }, ...own];
    });
  });
  const [box, texts] = [$("landmarks"), rows.map((row) => JSON.stringify(row))];
  while (box.children.length > rows.length) box.lastChild.remove();
  rows.forEach((row, place) => {
    if (texts[place] === listed[place]) return;
    const element = "node" in row ? structureRow(row) : landmarkRow(row);
    if (box.children[place]) box.children[place].replaceWith(element);
    else box.append(element);
  });
  listed = texts;
  box.parentElement.hidden = !rows.length;
}
