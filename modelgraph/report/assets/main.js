// Connecting the controls.

const on = (id, event, listener) => $(id).addEventListener(event, listener);

function connectTabs() {
  const tabs = document.querySelectorAll("[data-tab]");
  for (const tab of tabs) {
    tab.addEventListener("click", () => {
      choose(tabs, tab, "aria-selected");
      for (const other of tabs) $(other.dataset.tab).hidden = other !== tab;
    });
  }
  tabs[0].click();
}

function connectList() {
  list.onChoose = openCase;
  $("sort").append(...list.orders.map((order) => html("option", {}, order.label)));
  for (const button of $("filters").children) {
    button.addEventListener("click", () => {
      list.filter = button.dataset.filter;
      choose($("filters").children, button);
      list.update();
    });
  }
  on("search", "input", () => list.update());
  on("sort", "change", () => {
    list.current = null;
    list.update();
  });
  on("list", "scroll", () => list.draw());
  new ResizeObserver(() => list.draw()).observe($("list"));
  $("filters").children[0].click();
}

function connectViewers() {
  for (const box of $("layers").querySelectorAll("input")) {
    display.layers[box.name] = box.checked;
    box.addEventListener("change", () => {
      display.layers[box.name] = box.checked;
      drawViewers();
    });
  }
  const expose = () => {
    const [light, contrast] = ["brightness", "contrast"].map((id) => 2 ** $(id).valueAsNumber);
    $("panes").style.setProperty("--exposure", `brightness(${light}) contrast(${contrast})`);
  };
  on("brightness", "input", expose);
  on("contrast", "input", expose);
  on("zoom-in", "click", () => viewers.forEach((viewer) => viewer.zoomBy(1.5)));
  on("zoom-out", "click", () => viewers.forEach((viewer) => viewer.zoomBy(1 / 1.5)));
  on("zoom-reset", "click", () => {
    $("brightness").value = $("contrast").value = 0;
    expose();
    viewers.forEach((viewer) => viewer.reset());
    drawViewers();
  });
  const stageButton = (name, stage) =>
    html("button", { onclick: () => showStage(stage), title: name }, name);
  $("stages").append(...about.stages.map(stageButton));
  const entry = (kind, label = kind) =>
    html("span", {}, svg("svg", { width: 14, height: 14 }, mark(kind, [7, 8], "#cbd5e1")), label);
  $("key").append(...Object.values(EVIDENCE).map((kind) => entry(kind)), entry("truth", "label"));
  new ResizeObserver(drawViewers).observe($("panes"));
}

function connectPins() {
  pins.onChange = (one) => {
    if (one !== list.current) list.choose(one); // so that an undo is never unseen
    showPins(one);
    drawViewers();
    list.draw();
  };
  on("undo", "click", () => pins.undo());
  on("reset", "click", () => pins.reset(list.current));
  on("save", "click", () => pins.save());
  addEventListener("beforeunload", (event) => {
    if (pins.unsaved && pins.byCase.size) event.preventDefault();
  });
  showPins(null);
}

function connectKeys() {
  addEventListener("keydown", (event) => {
    if ($("cases").hidden || event.target.matches("select, [type=range]")) return;
    const undo = (event.ctrlKey || event.metaKey) && event.key === "z" && event.target !== $("search");
    const step = { ArrowDown: 1, ArrowUp: -1, PageDown: 10, PageUp: -10 }[event.key];
    if (undo) pins.undo();
    if (step) list.step(step);
    if (undo || step) event.preventDefault();
  });
}

function connectModes() {
  const label = (space) => (space.scheme ? `${space.name} (${space.scheme})` : space.name);
  $("space").append(...spaces.map((space) => html("option", {}, label(space))));
  on("space", "change", openSpace);
  on("to-mean", "click", openSpace);
  document.querySelector("[data-tab=modes]").addEventListener("click", openSpace, { once: true });
  new ResizeObserver(() => drawShapes()).observe($("shapes"));
}

$("loading").remove();
connectTabs();
connectViewers();
connectPins();
connectList();
connectKeys();
connectModes();
