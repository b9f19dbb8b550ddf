// The list of cases. Only the rows in sight exist as elements.

const ROW = 54; // pixels, as in the style sheet
const LONG_NAME = 44; // characters
const STATES = {
  ok: "OK",
  review: "Review",
  failed: mode === "label" ? "Unreadable" : "Failed",
  accepted: "Accepted",
  rejected: "Rejected",
  todo: "To do",
  labelled: "Labelled",
};
const stateOf = (one) => one.checked || one.status;
const badge = (one) => html("span", { class: `badge ${stateOf(one)}` }, STATES[stateOf(one)]);
const collator = new Intl.Collator(undefined, { numeric: true });

// Whether each filter keeps a case.
const FILTERS = {
  all: () => true,
  pinned: (one) => edits.of(one).pins.length > 0,
  unchecked: (one) => !one.checked,
  ...Object.fromEntries(Object.keys(STATES).map((state) => [state, (one) => stateOf(one) === state])),
};

// A long name keeps its two ends, and the places where it first differs from the names that are most like it.
function shortNames(names) {
  const sorted = [...new Set(names)].sort();
  const shortened = (name, place) => {
    const letters = [...name];
    const neighbours = [sorted[place - 1], sorted[place + 1]].map((other) => [...(other ?? "")]);
    const differences = neighbours.map((other) => letters.findIndex((letter, i) => letter !== other[i]));
    const kept = (i) => i < 8 || i >= letters.length - 8 || differences.some((at) => i > at - 5 && i < at + 7);
    return letters.map((letter, i) => (kept(i) ? letter : kept(i - 1) ? "…" : "")).join("");
  };
  return new Map(sorted.map((name, place) => [name, name.length > LONG_NAME ? shortened(name, place) : name]));
}

// Each has a figure to show, and sorts by it unless it has a comparison of its own.
function ordersOf(all) {
  const doubt = { value: (one) => one.doubt, text: (value) => `doubt ${value.toFixed(2)}` };
  const byName = { label: "Name", ...doubt, compare: (a, b) => collator.compare(a.name, b.name) };
  return [
    ...(mode === "label" ? [] : [{ label: "Doubt, highest first", ...doubt, compare: (a, b) => a.id - b.id }]),
    byName,
    { label: "Error, highest first", value: (one) => one.error, text: figure, sign: -1 },
    { label: "Dice, lowest first", value: (one) => one.dice, text: (value) => value.toFixed(3), sign: 1 },
    ...about.measures.map(({ name }, m) => ({
      label: `${name}, highest first`,
      value: (one) => one.measures?.[m]?.value,
      text: figure,
      sign: -1,
    })),
  ].filter((order) => order.compare || all.some((one) => order.value(one) != null));
}

const list = {
  all: [], // the cases of the graph that is shown
  shown: [],
  filter: "all",
  current: null,
  names: shortNames(cases.map((one) => one.name)),

  // Lists the cases of `about`, and opens the first that is `wanted`, or else the first of all. With null, none.
  fill(wanted) {
    this.all = cases.filter((one) => graphs[one.graph ?? 0] === about);
    this.orders = ordersOf(this.all);
    $("sort").replaceChildren(...this.orders.map((order) => html("option", {}, order.label)));
    if (wanted) this.update(this.all.find(wanted) ?? null);
    else this.arrange();
  },

  get order() {
    return this.orders[$("sort").selectedIndex];
  },

  arrange() {
    const words = $("search").value.trim().toLowerCase();
    const found = (one) => `${one.name}\n${one.message ?? ""}`.toLowerCase().includes(words);
    const { value, sign, compare } = this.order;
    const rank = (one) => (value(one) == null ? Number.MAX_VALUE : sign * value(one));
    const kept = this.all.filter((one) => FILTERS[this.filter](one) && found(one));
    this.shown = kept.sort(compare ?? ((a, b) => rank(a) - rank(b)));
    $("rows").style.height = `${this.shown.length * ROW}px`;
    $("list").scrollTop = 0;
  },

  update(wanted = this.current) {
    this.arrange();
    const next = this.shown.includes(wanted) ? wanted : this.shown[0];
    if (next && next !== this.current) this.choose(next);
    else this.draw();
  },

  draw() {
    const { scrollTop, clientHeight } = $("list");
    const first = Math.max(Math.floor(scrollTop / ROW) - 4, 0);
    const inSight = this.shown.slice(first, first + Math.ceil(clientHeight / ROW) + 8);
    $("rows").replaceChildren(...inSight.map((one, i) => this.row(one, first + i)));
    for (const button of $("filters").children) {
      button.lastChild.textContent = this.all.filter(FILTERS[button.dataset.filter]).length.toLocaleString("en");
    }
  },

  row(one, place) {
    const value = this.order.value(one);
    const count = mode !== "label" && edits.of(one).pins.length;
    const note = backend.exact && edits.byCase.has(one) ? "edited" : count && counted(count, "pin");
    return html(
      "div",
      { class: "row", role: "option", "aria-selected": one === this.current, style: `top: ${place * ROW}px`,
        title: [one.name, one.message].filter(Boolean).join("\n"), onclick: () => this.choose(one) },
      html("span", { class: "about" }, html("bdi", { class: "name" }, this.names.get(one.name)),
        one.message && html("span", { class: "reason" }, one.message)),
      badge(one),
      html("span", { class: "value" }, note ? html("span", { class: "badge pin" }, note) : value != null && this.order.text(value)),
    );
  },

  choose(one) {
    this.current = one;
    const [box, place] = [$("list"), this.shown.indexOf(one)];
    if (place >= 0) box.scrollTop = clamp(box.scrollTop, (place + 1) * ROW - box.clientHeight, place * ROW);
    this.draw();
    return backend.open(one);
  },

  step(count) {
    const place = clamp(this.shown.indexOf(this.current) + count, 0, this.shown.length - 1);
    if (this.shown[place] && this.shown[place] !== this.current) this.choose(this.shown[place]);
  },
};
