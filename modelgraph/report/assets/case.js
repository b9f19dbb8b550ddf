// The open case: its panes, findings and corrections.

let viewers = [];
const drawViewers = () => viewers.forEach((viewer) => viewer.draw());

// For each source that the case has, all that the page holds of it.
function fitsOf(one) {
  const details = parsed($(`details-${one.id}`));
  return (parsed($(`landmarks-${one.id}`)) ?? []).flatMap((fit, source) => {
    if (!fit) return [];
    const more = details?.[source];
    return {
      ...fit,
      source,
      points: unpack(fit.points),
      pictures: more?.pictures ?? [],
      stages: more?.stages.map(unpack) ?? [],
      ellipses: more?.ellipses.map(unpack),
      radii: more && unpack(more.radii),
      truth: more?.truth && unpack(more.truth),
    };
  });
}

function absence(one, fits) {
  if (one.status === "failed") return "This case was not fitted.";
  if (!$(`details-${one.id}`)) {
    return "To stay small, this page holds pictures of the most doubtful cases only. To see or correct this one, " +
      "list it in a file and run fit with --cases FILE --write report, into another folder.";
  }
  const lost = fits.some((fit) => fit.given && !fit.pictures.length);
  return lost ? "The image could not be read again as it was fitted, so its landmarks cannot be corrected here." : "";
}

function openCase(one) {
  const fits = fitsOf(one);
  viewers = fits.flatMap((fit) => fit.panes.map((_, number) => new Viewer(one, fit, number)));
  $("panes").replaceChildren(...viewers.map((viewer) => viewer.element));
  $("absence").textContent = absence(one, fits);
  $("absence").hidden = !$("absence").textContent;
  $("facts").replaceChildren(summary(one), measures(one), structures(fits));
  const hasTruth = fits.some((fit) => fit.truth);
  document.querySelector("[name=truth]").parentElement.hidden = !hasTruth;
  $("key").lastChild.hidden = !hasTruth;
  const hasStages = fits.some((fit) => fit.stages.length);
  [...$("stages").children].slice(0, -1).forEach((button) => (button.disabled = !hasStages));
  showPins(one);
  showStage(about.stages.length - 1);
}

function showStage(stage) {
  display.stage = stage;
  choose($("stages").children, $("stages").children[stage]);
  drawViewers();
}

function summary(one) {
  const units = [...new Set(about.sources.filter((source) => source.imaged).map(unitOf))].join(" and ");
  const fact = (label, value, text, title = "") =>
    value != null && html("div", { title }, html("dt", {}, label), html("dd", {}, text(value)));
  return html(
    "section",
    {},
    html("div", { class: "heading" }, html("h2", { id: "case-name" }, one.name), badge(one)),
    one.message && html("p", { id: "case-message", class: `alert ${one.status}` }, one.message),
    html(
      "dl",
      {},
      fact("Doubt", one.doubt, (value) => value.toFixed(2), "Above 1, a case is for review."),
      fact("Mean error", one.error, (value) => `${figure(value)} ${units}`),
      fact("Dice", one.dice, (value) => value.toFixed(3)),
    ),
  );
}

// For each measure and unit, the span of the middle 98% of the study's values.
const spans = new Map();
function spanOf(m, unit) {
  const key = `${m} ${unit}`;
  if (!spans.has(key)) {
    const given = cases.map((one) => one.measures?.[m]).filter((own) => own?.[0] != null && own[3] === unit);
    const values = Float64Array.from(given, (own) => own[0]).sort();
    spans.set(key, [0.01, 0.99].map((share) => values[Math.round(share * (values.length - 1))]));
  }
  return spans.get(key);
}

function measure(m, [value, low, high, unit, evidence, truth]) {
  const name = html("span", { class: "name" }, about.measures[m]);
  const flag = evidence && evidence !== "seen" && html("span", { class: "badge review" }, evidence);
  if (value == null) return html("div", { class: "measure" }, name, flag, html("b", { class: "quiet" }, "not given"));
  const bounded = low != null && high != null;
  const text = (number) => figure(number, bounded && high > low ? high - low : Math.abs(value) / 100);
  const [least, most] = spanOf(m, unit);
  const ends = [least, most, value, low, high, truth].filter((number) => number != null);
  const [left, width] = [Math.min(...ends), Math.max(...ends) - Math.min(...ends) || 1];
  const bar = (kind, from, to) =>
    html("i", { class: kind, style: `left: ${(100 * (from - left)) / width}%; width: ${(100 * (to - from)) / width}%` });
  const notes = [bounded && `95% interval ${text(low)} to ${text(high)}`, truth != null && `label ${text(truth)}`];
  return html(
    "div",
    { class: "measure" },
    name,
    flag,
    html("b", {}, `${text(value)}${unit === "°" ? "" : " "}${unit}`.trim()),
    html(
      "div",
      { class: "range", title: `Grey: most cases of this study, ${text(least)} to ${text(most)}` },
      bar("study", least, most),
      bounded && bar("interval", low, high),
      truth != null && bar("label", truth, truth),
      bar("estimate", value, value),
    ),
    html("span", { class: "quiet" }, notes.filter(Boolean).join(" · ")),
  );
}

function measures(one) {
  const rows = (one.measures ?? []).flatMap((own, m) => (own ? measure(m, own) : []));
  const stale = html("p", { id: "stale", class: "alert review" }, "These are from before your corrections.");
  return html("section", rows.length ? {} : { hidden: "" }, html("h3", {}, "Measures"), stale, rows);
}

function structures(fits) {
  const rows = fits.flatMap((fit) =>
    about.nodes
      .filter((node) => node.source === fit.source)
      .map((node) => {
        const flags = ["w", "p"].map((letter) => {
          const count = node.indices.filter((index) => fit.evidence[index] === letter).length;
          return count && html("span", { class: "badge review" }, `${count} ${EVIDENCE[letter]}`);
        });
        const swatch = html("i", { style: `background: ${node.colour}` });
        const size = html("span", { class: "quiet" }, counted(node.indices.length, "point"));
        return html("div", { class: "structure" }, swatch, html("span", { class: "name" }, node.name), flags, size);
      }),
  );
  return html("section", rows.length ? {} : { hidden: "" }, html("h3", {}, "Structures"), rows);
}

function showPins(one) {
  const rows = pins.of(one).map(([source, index, point]) => {
    const remove = () => {
      pins.remember(one);
      pins.set(one, source, index, null);
    };
    return html(
      "div",
      { class: "structure" },
      html("span", { class: "name" }, landmarkName(source, index)),
      html("span", { class: "quiet" }, point.map((value) => value.toFixed(1)).join(", ")),
      html("button", { class: "remove", "aria-label": "Remove this pin", onclick: remove }, "×"),
    );
  });
  $("case-pins").replaceChildren(...rows);
  const changed = JSON.stringify(pins.of(one)) !== JSON.stringify(one?.pins ?? []);
  if ($("stale")) $("stale").hidden = !changed;
  $("reset").disabled = !changed;
  $("undo").disabled = !pins.history.length;
  const total = [...pins.byCase.values()].flat().length;
  $("save").disabled = !total;
  $("save").textContent = total ? `Save ${counted(total, "pin")} of ${counted(pins.byCase.size, "case")}` : "Save pins";
  $("pinned-cases").textContent = pins.byCase.size;
}
