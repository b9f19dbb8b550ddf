// The user's corrections, and the file that `fit --pin` reads.

const pins = {
  // For each case that has any, a list of [source, landmark, point]. Lists are replaced, never changed.
  // It starts with the pins that the fit was given, so that a new file does not lose them.
  byCase: new Map(cases.filter((one) => one.pins).map((one) => [one, one.pins])),
  history: [],
  unsaved: false,
  onChange: () => {},

  of(one) {
    return this.byCase.get(one) ?? [];
  },

  // Call before each change that Undo should take back as one.
  remember(one) {
    this.history.push([one, this.of(one)]);
  },

  replace(one, list) {
    if (list.length) this.byCase.set(one, list);
    else this.byCase.delete(one);
    this.unsaved = true;
    this.onChange(one);
  },

  // With no point, the pin is removed.
  set(one, source, landmark, point) {
    const others = this.of(one).filter(([s, i]) => s !== source || i !== landmark);
    const added = point ? [[source, landmark, point.map((value) => Number(value.toFixed(3)))]] : [];
    this.replace(one, [...others, ...added].sort((a, b) => a[0] - b[0] || a[1] - b[1]));
  },

  reset(one) {
    this.remember(one);
    this.replace(one, one.pins ?? []);
  },

  undo() {
    if (this.history.length) this.replace(...this.history.pop());
  },

  csv() {
    const rows = [...this.byCase].flatMap(([one, list]) =>
      list.map(([source, landmark, point]) => [cell(one.name), cell(about.sources[source].name), landmark, ...point]),
    );
    const header = ["case", "source", "landmark", "x", "y", ...(rows.some((row) => row.length > 5) ? ["z"] : [])];
    return [header, ...rows].map((row) => `${header.map((_, i) => row[i] ?? "").join(",")}\r\n`).join("");
  },

  save() {
    const url = URL.createObjectURL(new Blob([this.csv()], { type: "text/csv" }));
    html("a", { href: url, download: "pins.csv" }).click();
    this.unsaved = false;
  },
};

// As `guarded` in io/spreadsheet.py: an apostrophe goes before whatever a spreadsheet would run.
function cell(text) {
  return `"${text.replace(/(^|[;\t\r\n])(?='*[ "]*[=+\-@])/g, "$1'").replaceAll('"', '""')}"`;
}
