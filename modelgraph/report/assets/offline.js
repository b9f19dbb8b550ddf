// The report: every case is in the page, and corrections leave it as the file that `fit --pin` reads.

async function decoded(url) {
  const image = html("img", { src: url });
  await image.decode();
  const { naturalWidth: width, naturalHeight: height } = image;
  const pen = html("canvas", { width, height }).getContext("2d", { willReadFrequently: true });
  pen.drawImage(image, 0, 0);
  const [colours, values] = [pen.getImageData(0, 0, width, height).data, new Uint8Array(width * height)];
  for (let i = 0; i < values.length; i++) values[i] = colours[4 * i];
  return { values, width, height };
}

function absence(one) {
  if (one.status === "failed") return "This case was not fitted.";
  if (!$(`details-${one.id}`)) {
    const remedy = mode === "report" ? " To see or correct this one, run modelgraph review." : "";
    return `To stay small, this page holds pictures of the most doubtful cases only.${remedy}`;
  }
  return scene.fits.some((fit) => fit.given && !fit.window) ? "The image could not be read again as it was fitted." : "";
}

// As `guarded` in io/spreadsheet.py: an apostrophe shields what a spreadsheet would run, and white space at either end.
function cell(text) {
  const guarded = text.replace(/(?<=^|[;\t\r\n])(?='*[ "]*[=+\-@])|^(?='*\s)|(?<=\s)(?='*$)/g, "'");
  return `"${guarded.replaceAll('"', '""')}"`;
}

// The pins that the fit was given are in it too, so that it replaces the earlier file.
function pinsFile() {
  const rows = cases.flatMap((one) =>
    edits.of(one).pins.map(([source, index, point]) => [cell(one.name), cell(about.sources[source].name), index, ...point]),
  );
  const header = ["case", "source", "landmark", "x", "y", ...(rows.some((row) => row.length > 5) ? ["z"] : [])];
  return [header, ...rows].map((row) => `${header.map((_, i) => row[i] ?? "").join(",")}\r\n`).join("");
}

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

const backend = {
  exact: false, // the pictures are reduced, and have 8 bits
  placing: () => false,
  changed: () => {},
  remove: ({ source, index }) => setPin(source, index, undefined),
  plane: (one, fit, pane, slice) => decoded(fit.pictures[pane][slice]),
  open: (one) => showCase(one, { landmarks: parsed($(`landmarks-${one.id}`)), details: parsed($(`details-${one.id}`)) }),

  show() {
    $("prompt").textContent = absence(scene.one);
    if (mode === "evaluation") return;
    const pinned = cases.map((one) => edits.of(one).pins.length).filter(Boolean);
    const total = pinned.reduce((sum, count) => sum + count, 0);
    $("save").disabled = !total && !edits.byCase.size;
    $("save").textContent = total ? `Save ${counted(total, "pin")} of ${counted(pinned.length, "case")}` : "Save pins";
    const kept = edits.stored ? "This browser keeps them." : "This browser cannot keep them, so save before you leave.";
    $("pending").textContent = edits.byCase.size
      ? `Corrections of ${counted(edits.byCase.size, "case")} are not in the results yet. ${kept}`
      : scene.fits.length && scene.fits.every((fit) => fit.solid)
        ? "Drag a surface to turn it. Its pins are written by hand."
        : "Drag a wrong landmark to its place. Double-click a right one to hold it.";
  },

  connect() {
    connectTabs();
    connectModes();
    $("graph-shown")?.addEventListener("change", () => {
      about = graphs[$("graph-shown").selectedIndex];
      scene.measure = null;
      list.fill((one) => one.name === scene.one?.name);
    });
    list.fill(() => false);
    if (mode === "evaluation") return;
    on("save", "click", () => {
      const url = URL.createObjectURL(new Blob([pinsFile()], { type: "text/csv" }));
      html("a", { href: url, download: "pins.csv" }).click();
    });
    // Another tab's corrections belong in the same file.
    addEventListener("storage", () => {
      edits.load();
      list.draw();
      redraw();
    });
  },
};
