// The list of cases. Only the rows in sight exist as elements.

const ROW = 52; // pixels, as in the style sheet
const STATUS = { ok: "OK", review: "Review", failed: "Failed" };
const DOUBT = { value: (one) => one.doubt, text: (value) => `doubt ${value.toFixed(2)}` };
const badge = (one) => html("span", { class: `badge ${one.status}` }, STATUS[one.status]);

const list = {
  shown: cases,
  filter: "all",
  current: null,
  onChoose: () => {},

  // Each has a figure to show, and sorts by it unless it has a comparison of its own.
  orders: [
    { label: "Doubt, highest first", ...DOUBT, compare: (a, b) => a.id - b.id },
    { label: "Name", ...DOUBT, compare: (a, b) => collator.compare(a.name, b.name) },
    { label: "Error, highest first", value: (one) => one.error, text: figure, sign: -1 },
    { label: "Dice, lowest first", value: (one) => one.dice, text: (value) => value.toFixed(3), sign: 1 },
    ...about.measures.map((name, m) => ({
      label: `${name}, highest first`,
      value: (one) => one.measures?.[m]?.[0],
      text: figure,
      sign: -1,
    })),
  ].filter((order) => order.compare || cases.some((one) => order.value(one) != null)),

  get order() {
    return this.orders[$("sort").selectedIndex];
  },

  update() {
    const words = $("search").value.trim().toLowerCase();
    const kept = (one) =>
      this.filter === "all" || (this.filter === "pinned" ? pins.byCase.has(one) : one.status === this.filter);
    const found = (one) => `${one.name}\n${one.message}`.toLowerCase().includes(words);
    const { value, sign, compare } = this.order;
    const rank = (one) => (value(one) == null ? Number.MAX_VALUE : sign * value(one));
    this.shown = cases.filter((one) => kept(one) && found(one)).sort(compare ?? ((a, b) => rank(a) - rank(b)));
    $("rows").style.height = `${this.shown.length * ROW}px`;
    $("list").scrollTop = 0;
    const pictured = document.querySelectorAll("script[id^=details-]").length;
    const fitted = cases.filter((one) => one.status !== "failed").length;
    const limit = pictured < fitted ? ` Pictures of the ${pictured.toLocaleString("en")} most doubtful.` : "";
    $("shown").textContent = `${this.shown.length.toLocaleString("en")} of ${counted(cases.length, "case")}.${limit}`;
    if (this.shown.length && !this.shown.includes(this.current)) this.choose(this.shown[0]);
    else this.draw();
  },

  draw() {
    const { scrollTop, clientHeight } = $("list");
    const first = Math.max(Math.floor(scrollTop / ROW) - 4, 0);
    const inSight = this.shown.slice(first, first + Math.ceil(clientHeight / ROW) + 8);
    $("rows").replaceChildren(...inSight.map((one, i) => this.row(one, first + i)));
  },

  row(one, place) {
    const value = this.order.value(one);
    const count = pins.of(one).length;
    return html(
      "div",
      { class: "row", role: "option", "aria-selected": one === this.current, style: `top: ${place * ROW}px`,
        onclick: () => this.choose(one) },
      html("bdi", { class: "name" }, one.name),
      html("span", { class: "group" }, count && html("span", { class: "badge pin" }, counted(count, "pin")), badge(one)),
      html("span", { class: "reason" }, one.message),
      html("span", { class: "value" }, value == null ? "" : this.order.text(value)),
    );
  },

  choose(one) {
    this.current = one;
    const [box, place] = [$("list"), this.shown.indexOf(one)];
    if (place >= 0) box.scrollTop = clamp(box.scrollTop, (place + 1) * ROW - box.clientHeight, place * ROW);
    this.draw();
    this.onChoose(one);
  },

  step(count) {
    const place = clamp(this.shown.indexOf(this.current) + count, 0, this.shown.length - 1);
    if (this.shown[place] && this.shown[place] !== this.current) this.choose(this.shown[place]);
  },
};

const collator = new Intl.Collator(undefined, { numeric: true });
