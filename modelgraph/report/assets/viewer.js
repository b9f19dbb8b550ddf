// One pane of a case: where it lies on the screen, and what is drawn on it.

const MOST_ZOOM = 60;
const LETTER = [7.5, 12]; // about the room that one takes in a name, in screen pixels

class Viewer {
  // `fit` is one source's landmarks in the open case, and `number` says which of its panes this is.
  constructor(fit, number) {
    Object.assign(this, { fit, number, pane: fit.panes[number], source: about.sources[fit.source], one: scene.one });
    this.depth = this.source.dimension === 3 ? 3 - this.pane.axes[0] - this.pane.axes[1] : null;
    this.picture = fit.window && new Picture(fit, (slice) => backend.plane(this.one, fit, number, slice));
    this.overlay = svg("svg", gestures(this));
    this.readout = html("p", { class: "readout" });
    this.caption = html("figcaption");
    const letters = this.depth === null ? [] : [...["RL", "AP"][this.pane.axes[0]]];
    const sides = html("p", { class: "sides" }, letters.map((letter) => html("b", {}, letter)));
    const last = this.pane.levels.length - 1;
    const oninput = () => this.page(this.slider.valueAsNumber - this.slice);
    this.slider = last > 0 && html("input", { type: "range", max: last, "aria-label": `${this.pane.name} slice`, oninput });
    const parts = [this.picture?.canvas, this.overlay, this.caption, sides, this.slider, this.readout];
    this.element = html("figure", { class: "pane" }, parts);
    this.reset();
  }

  // A picture is shown whole, and a volume round its landmarks.
  reset() {
    this.zoom = 1;
    this.middle = [0.5, 0.5]; // the share of the pane that lies at the middle of the screen
    const shares = this.depth === null ? [] : this.fit.points.filter(isFinitePoint).map(this.shares);
    if (shares.length < 2) return;
    const ends = [0, 1].map((k) => [1, -1].map((sign) => least(shares, (share) => sign * share[k])[k]));
    this.middle = ends.map(([low, high]) => (low + high) / 2);
    this.zoom = clamp(0.66 / Math.max(...ends.map(([low, high]) => high - low)), 1, 4);
  }

  // Where the pane lies on the screen.
  measure() {
    const { width, height } = this.overlay.getBoundingClientRect();
    const { start, end, spacing } = this.pane;
    const extent = [0, 1].map((k) => Math.abs(end[k] - start[k]) * spacing[k]);
    const scale = this.zoom * Math.min(width / extent[0], height / extent[1]);
    this.screen = [width, height];
    this.size = extent.map((length) => length * scale);
    this.corner = this.screen.map((length, k) => length / 2 - this.middle[k] * this.size[k]);
    this.centre = this.screen.map((length) => length / 2);
  }

  shares = (point) => {
    const { axes, start, end } = this.pane;
    return axes.map((axis, k) => (point[axis] - start[k]) / (end[k] - start[k]));
  };

  place = (point) => this.shares(point).map((share, k) => this.corner[k] + share * this.size[k]);
  sharesAt = (position) => position.map((value, k) => (value - this.corner[k]) / this.size[k]);

  // The inverse of `place`, kept inside the pane. In a volume, the point lies on the slice.
  pointAt(position) {
    const { axes, start, end } = this.pane;
    const point = Array(this.source.dimension).fill(this.level);
    this.sharesAt(position).forEach((share, k) => (point[axes[k]] = start[k] + clamp(share, 0, 1) * (end[k] - start[k])));
    return point;
  }

  // The panes of a volume show the slices nearest to one point, the fit's cursor.
  get slice() {
    const { levels } = this.pane;
    return this.depth === null ? 0 : levels.indexOf(least(levels, (level) => Math.abs(level - this.fit.cursor[this.depth])));
  }

  page(count) {
    const { levels } = this.pane;
    this.fit.cursor[this.depth] = levels[clamp(this.slice + count, 0, levels.length - 1)];
    drawViewers();
  }

  height = (point) => (this.depth === null ? 0 : point[this.depth] - this.level);

  isOnSlice(point) {
    const { levels } = this.pane;
    return this.depth === null || Math.abs(this.height(point)) <= 0.51 * Math.abs((levels[1] ?? Infinity) - levels[0]);
  }

  zoomBy(factor, position = this.centre) {
    const shares = this.sharesAt(position);
    const change = clamp(this.zoom * factor, 0.5, MOST_ZOOM) / this.zoom;
    this.zoom *= change;
    this.middle = shares.map((share, k) => share - (position[k] - this.centre[k]) / (this.size[k] * change));
    this.draw();
  }

  panBy(shift, from = this.middle) {
    this.middle = from.map((share, k) => clamp(share - shift[k] / this.size[k], -0.5, 1.5));
    this.draw();
  }

  reveal(point) {
    if (this.place(point).some((value, k) => value < 0 || value > this.screen[k])) this.middle = this.shares(point);
  }

  get editable() {
    return mode !== "evaluation" && Boolean(this.picture) && isFinal() && isShown("landmarks") && !scene.frozen;
  }

  // A node's outline, or the slice's cut through its surface.
  outline(node, all) {
    const points = node.indices.map((index) => all[index]);
    if (!node.faces || this.depth === null) return { d: outlinePath(node, points, this.place), pieces: [] };
    const pieces = cut(node, points, this.height).map((piece) => ({ ...piece, ends: piece.ends.map(this.place) }));
    return { d: pieces.map(({ ends }) => pathOf(ends)).join(""), pieces };
  }

  draw() {
    this.measure();
    if (!(this.size[0] > 0)) return;
    const { fit, slice, pane } = this;
    this.level = pane.levels[slice];
    this.picture?.show(slice, () => {
      this.picture.lay(this.corner, this.size);
      describe(this);
    });
    this.picture?.lay(this.corner, this.size);
    if (this.slider) this.slider.value = slice;
    const where = this.slider && `${slice + 1} of ${pane.levels.length}`;
    const title = [about.sources.length > 1 && this.source.name, pane.name, where, !fit.given && "no image: predicted"];
    if (fit.silhouettes?.length) title.push("white: silhouette");
    this.caption.textContent = title.filter(Boolean).join(" · ");

    const drawn = { truth: [], ellipses: [], outlines: [], landmarks: [], names: [] };
    const [points, pinned] = [pointsOf(fit), pinsOf(fit)];
    [this.targets, this.pieces, this.nameBoxes] = [[], [], []];
    this.layers = Object.fromEntries(Object.keys(drawn).map((name) => [name, isShown(name)]));
    for (const node of nodesOf(fit.source)) {
      const { d, pieces } = this.outline(node, points);
      const measured = this.figures.some(([, kind, name]) => kind === "node" && name === node.name);
      drawn.outlines.push(svg("path", { class: "shadow", d }));
      drawn.outlines.push(svg("path", { class: measured ? "outline measured" : "outline", d, stroke: node.colour }));
      this.pieces = this.pieces.concat(pieces);
      if (fit.truth) drawn.truth.push(...this.truth(node));
      for (const index of node.indices.filter((index) => isFinitePoint(points[index]))) {
        // A surface is its cut. Its vertices would only hide that.
        const wanted = !node.faces || isChosen(fit.source, index) || (pinned.has(index) && this.isOnSlice(points[index]));
        if (wanted) this.landmark(drawn, node, index, points[index], pinned.has(index));
      }
    }
    for (const segments of (isFinal() && fit.silhouettes) || []) {
      drawn.outlines.push(svg("path", { class: "outline", d: silhouettePath(segments, this.place), stroke: about.colours.silhouette }));
    }
    const layers = Object.entries(drawn).filter(([name]) => this.layers[name]);
    const groups = layers.map(([name, elements]) => svg("g", { class: name }, elements));
    const figure = svg("g", { class: "construction" }, this.construction());
    this.overlay.replaceChildren(...this.crosshair(), figure, ...groups, ...this.choice(points));
    describe(this);
  }

  truth(node) {
    const { truth } = this.fit;
    const marks = node.faces ? [] : node.indices.map((index) => truth[index]).filter(isFinitePoint);
    const outline = svg("path", { class: "outline truth", d: this.outline(node, truth).d, stroke: about.colours.truth });
    return [outline, ...marks.map((point) => mark("truth", this.place(point)))];
  }

  landmark(drawn, node, index, point, pinned) {
    const { fit } = this;
    const [position, stroke] = [this.place(point), node.colour];
    const fitted = (isFinal() && EVIDENCE[fit.evidence[index]]) || "seen";
    const kind = pinned ? "pinned" : fitted === "pinned" ? "predicted" : fitted;
    const off = { "data-off-slice": !this.isOnSlice(point) };
    this.targets.push({ index, position, kind, point });
    drawn.landmarks.push(filled(mark(kind, position, stroke), { "data-landmark": index, ...off }, []));
    const named = this.layers.names && (!this.source.names.size || this.source.names.has(index));
    if (named && !isChosen(fit.source, index)) {
      const spot = this.freeSpot(position, ownName(fit.source, index).length * LETTER[0]);
      if (spot) drawn.names.push(this.name(index, spot, { fill: stroke, ...off }));
    }
    if (pinned && mode === "report") {
      drawn.outlines.push(svg("path", { class: "moved", d: pathOf([this.place(fit.points[index]), position]) }));
    } else if (!pinned && isFinal() && fit.ellipses) {
      const [long, short, angle] = fit.ellipses[this.number][index];
      const scales = [0, 1].map((k) => this.size[k] / Math.abs(this.pane.end[k] - this.pane.start[k]));
      const transform = `translate(${position}) scale(${scales}) rotate(${(angle * 180) / Math.PI})`;
      drawn.ellipses.push(svg("ellipse", { rx: long, ry: short, transform, stroke, ...off }));
    }
  }

  // A corner of the landmark where its name covers no other. With none, the name waits for a closer zoom.
  freeSpot([x, y], width) {
    const spots = [x + 8, x - 8 - width].flatMap((left) => [[left, y - 7], [left, y + 15]]);
    const isFree = ([left, base]) =>
      this.nameBoxes.every(([from, to, other]) => to < left || from > left + width || Math.abs(other - base) > LETTER[1]);
    const spot = spots.find(isFree);
    if (spot) this.nameBoxes.push([spot[0], spot[0] + width, spot[1]]);
    return spot;
  }

  name(index, [x, y], attributes) {
    return svg("text", { x, y, ...attributes }, ownName(this.fit.source, index));
  }

  choice(points) {
    const point = scene.chosen?.source === this.fit.source && points[scene.chosen.index];
    if (!point || !isFinitePoint(point)) return [];
    const [cx, cy] = this.place(point);
    return [svg("circle", { class: "chosen", cx, cy, r: 9 }), this.name(scene.chosen.index, [cx + 11, cy - 10], { fill: "white" })];
  }

  crosshair() {
    if (!this.slider) return [];
    const [x, y] = this.place(this.fit.cursor);
    return [svg("path", { class: "crosshair", d: `M${x} 0V${this.screen[1]}M0 ${y}H${this.screen[0]}` })];
  }

  // Of the chosen measure. See report/constructions.py.
  get figures() {
    const all = (isFinal() && scene.constructions?.[scene.measure]) || [];
    return all.filter(([source]) => source === this.fit.source);
  }

  construction() {
    return this.figures.flatMap(([, kind, points]) => {
      if (kind === "node") return [];
      const [cx, cy] = this.place(points[0]);
      return svg(...(kind === "dot" ? ["circle", { cx, cy, r: 5.5 }] : ["path", { class: kind, d: pathOf(points.map(this.place)) }]));
    });
  }
}
