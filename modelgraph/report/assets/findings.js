// The panel beside the panes: the open case's status, measures and landmarks.

const LONG_NODE = 200; // of a node with more landmarks, only the pinned ones are listed

function showFindings() {
  const { one } = scene;
  $("facts").replaceChildren(...(one ? [summary(one), ...(about.designing ? [] : [measures(one), structures()])] : []));
  if (mode === "evaluation") return;
  $("reset").disabled = !edits.byCase.has(one);
  $("undo").disabled = !edits.past.length;
  $("redo").disabled = !edits.future.length;
}

const section = (title, rows) => html("section", rows.length ? {} : { hidden: "" }, html("h3", {}, title), rows);

function summary(one) {
  const units = [...new Set(about.sources.filter((source) => source.imaged).map(unitOf))].join(" and ");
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

const percent = (share) => `${Math.round(100 * share)}%`;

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
    probability != null && `${percent(probability)} outside the normal range`,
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
  return section("Measures", rows);
}

function landmarkRow(fit, index, point, pinned) {
  const { source, truth } = fit;
  const placed = isFinitePoint(point);
  const fitted = EVIDENCE[fit.evidence[index]];
  const unfitted = pinned ? (placed ? "pinned" : "absent") : !placed && "not placed";
  const kind = unfitted || (["weak", "predicted"].includes(fitted) && fitted);
  const error = truth && distance(point, truth[index]);
  const free = (event) => {
    event.stopPropagation();
    setPin(source, index, undefined);
  };
  return html(
    "div",
    { class: "landmark", role: "button", "aria-pressed": isChosen(source, index), onclick: () => chooseLandmark(source, index) },
    html("span", { class: "name" }, ownName(source, index)),
    kind && html("span", { class: `badge ${kind === "pinned" ? "pin" : unfitted ? "todo" : "review"}` }, kind),
    Number.isFinite(error) && html("span", { class: "error" }, `${error.toFixed(1)} ${unitOf(about.sources[source])}`),
    pinned && html("button", { class: "remove", "aria-label": "Remove this pin", onclick: free }, "×"),
  );
}

function structures() {
  const rows = scene.fits.flatMap((fit) => {
    const [points, pinned] = [pointsOf(fit), pinsOf(fit)];
    return nodesOf(fit.source).flatMap((node) => {
      const flags = ["w", "p"].map((letter) => {
        const count = node.indices.filter((index) => fit.evidence[index] === letter).length;
        return count && html("span", { class: "badge review" }, `${count} ${EVIDENCE[letter]}`);
      });
      const swatch = html("i", { style: `background: ${node.colour}` });
      const size = html("span", { class: "quiet" }, counted(node.indices.length, "point"));
      const listed = node.indices.filter((index) => (!node.faces && node.indices.length <= LONG_NODE) || pinned.has(index));
      return [
        html("div", { class: "structure" }, swatch, html("span", { class: "name" }, node.name), flags, size),
        ...listed.map((index) => landmarkRow(fit, index, points[index], pinned.has(index))),
      ];
    });
  });
  return section(scene.fits.some((fit) => fit.truth) ? "Errors by landmark" : "Landmarks", rows);
}
