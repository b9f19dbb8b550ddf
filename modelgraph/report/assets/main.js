// Connecting the controls that every page has. `backend` is from offline.js or live.js.

const MOST_NUMBERED = 40; // landmarks without names whose numbers are shown unasked

function connectList() {
  for (const button of $("filters").children) {
    button.addEventListener("click", () => {
      list.filter = button.dataset.filter;
      choose($("filters").children, button);
      list.update();
    });
  }
  choose($("filters").children, $("filters").children[0]);
  on("search", "input", () => list.update());
  on("sort", "change", () => list.update(null));
  on("list", "scroll", () => list.draw());
  new ResizeObserver(() => list.draw()).observe($("list"));
}

function connectViewers() {
  const few = about.nodes.flatMap((node) => node.indices).length <= MOST_NUMBERED;
  $("layers").elements.names.checked = few || about.sources.some((source) => source.names.size);
  on("layers", "change", drawViewers);
  on("window", "input", expose);
  on("level", "input", expose);
  on("zoom-in", "click", () => scene.viewers.forEach((viewer) => viewer.zoomBy(1.5)));
  on("zoom-out", "click", () => scene.viewers.forEach((viewer) => viewer.zoomBy(1 / 1.5)));
  on("zoom-reset", "click", () => {
    $("window").value = $("level").value = 0;
    expose();
    scene.viewers.forEach((viewer) => viewer.reset());
    drawViewers();
  });
  const entry = (kind, label = kind) =>
    html("span", {}, svg("svg", { width: 14, height: 14 }, mark(kind, [7, 8], "#cbd5e1")), label);
  $("key").append(...Object.values(EVIDENCE).map((kind) => entry(kind)), entry("truth", "label"));
  new ResizeObserver(drawViewers).observe($("panes"));
}

function connectEdits() {
  edits.load();
  edits.onChange = (one) => {
    if (one !== list.current) return list.choose(one); // so that an undo is never unseen
    backend.changed();
    redraw();
    list.draw();
  };
  on("undo", "click", edits.undo);
  on("redo", "click", edits.redo);
  on("reset", "click", () => edits.change(scene.one, edits.base(scene.one)));
  // A page cannot tell whether a download was kept, or whether the browser will clear what it stored.
  addEventListener("beforeunload", (event) => edits.past.length && edits.byCase.size && event.preventDefault());
}

$("loading").remove();
$("cases").hidden = false;
connectViewers();
if (mode !== "evaluation") connectEdits();
connectList();
backend.connect();
connectKeys();
