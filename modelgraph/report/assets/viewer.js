// One pane of a case: its picture and overlay, with zooming, panning and dragging.

const REACH = 12; // how near the pointer must be to a landmark, in screen pixels
const SLACK = 3; // how far it moves before a click becomes a drag
const MOST_ZOOM = 40;

// What every pane shows.
const display = { layers: {}, stage: about.stages.length - 1 };
const isFinal = () => display.stage === about.stages.length - 1;

class Viewer {
  // `fit` is one source's landmarks in the case `one`, and `number` says which of its panes this is.
  constructor(one, fit, number) {
    Object.assign(this, { one, fit, number, pane: fit.panes[number], source: about.sources[fit.source] });
    this.nodes = about.nodes.filter((node) => node.source === fit.source);
    const href = fit.pictures[number];
    this.picture = href && svg("image", { href, preserveAspectRatio: "none" });
    this.overlay = svg("g");
    this.canvas = svg("svg", {}, this.picture, this.overlay);
    this.readout = html("p", { class: "readout" });
    const title = [about.sources.length > 1 && this.source.name, this.pane.name, !fit.given && "no image: predicted"];
    const caption = html("figcaption", {}, title.filter(Boolean).join(" · "));
    const letters = this.source.dimension === 3 ? [...["RL", "AP"][this.pane.axes[0]]] : [];
    const sides = html("p", { class: "sides" }, letters.map((letter) => html("b", {}, letter)));
    this.element = html("figure", { class: "pane" }, this.canvas, caption, sides, this.readout);
    filled(this.canvas, this.listeners(), []);
    this.reset();
  }

  get editable() {
    return Boolean(this.picture) && isFinal() && display.layers.landmarks;
  }

  reset() {
    this.zoom = 1;
    this.middle = [0.5, 0.5]; // the share of the pane that lies at the middle of the screen
  }

  // Where the pane lies on the screen.
  measure() {
    const { width, height } = this.canvas.getBoundingClientRect();
    const extent = [0, 1].map((k) => Math.abs(this.pane.end[k] - this.pane.start[k]));
    this.screen = [width, height];
    this.scale = this.zoom * Math.min(width / extent[0], height / extent[1]);
    this.size = extent.map((length) => length * this.scale);
    this.corner = this.screen.map((length, k) => length / 2 - this.middle[k] * this.size[k]);
  }

  place = (point) => {
    const { axes, start, end } = this.pane;
    return axes.map((axis, k) => this.corner[k] + ((point[axis] - start[k]) / (end[k] - start[k])) * this.size[k]);
  };

  // The inverse of `place`, kept inside the pane. In a volume, the point lies on the slice.
  pointAt(position) {
    const { axes, start, end, level } = this.pane;
    const point = Array(this.source.dimension).fill(level);
    axes.forEach((axis, k) => {
      point[axis] = start[k] + clamp((position[k] - this.corner[k]) / this.size[k], 0, 1) * (end[k] - start[k]);
    });
    return point;
  }

  height = (point) => (point.length === 3 ? point[3 - this.pane.axes[0] - this.pane.axes[1]] - this.pane.level : 0);

  zoomBy(factor, position = this.screen.map((length) => length / 2)) {
    const shares = position.map((value, k) => (value - this.corner[k]) / this.size[k]);
    const change = clamp(this.zoom * factor, 0.5, MOST_ZOOM) / this.zoom;
    this.zoom *= change;
    this.middle = shares.map((share, k) => share - (position[k] - this.screen[k] / 2) / (this.size[k] * change));
    this.draw();
  }

  path(node, all) {
    const points = node.indices.map((index) => all[index]);
    const isSurface = node.faces && this.source.dimension === 3;
    return isSurface ? cutPath(node, points, this.height, this.place) : outlinePath(node, points, this.place);
  }

  isOnSlice(point) {
    return Math.abs(this.height(point)) < Math.abs(this.pane.end[0] - this.pane.start[0]) / 150;
  }

  // Of a surface, only the vertices on the slice are shown.
  shownOf(node, points, pinned) {
    const shown = (i) => !node.faces || pinned.has(i) || this.isOnSlice(points[i]);
    return node.indices.filter((i) => isFinitePoint(points[i]) && shown(i));
  }

  draw() {
    this.measure();
    if (!(this.scale > 0)) return;
    const [[x, y], [width, height]] = [this.corner, this.size];
    if (this.picture) filled(this.picture, { x, y, width, height }, []);

    const { fit, place } = this;
    const { truth } = about.colours;
    const own = isFinal() ? pins.of(this.one).filter(([source]) => source === fit.source) : [];
    const pinned = new Map(own.map(([, index, point]) => [index, point]));
    const points = (fit.stages[display.stage] ?? fit.points).map((point, i) => pinned.get(i) ?? point);
    const drawn = { truth: [], ellipses: [], outlines: [], landmarks: [], names: [] };
    this.targets = [];
    for (const node of this.nodes) {
      const stroke = node.colour;
      drawn.outlines.push(svg("path", { class: "outline", d: this.path(node, points), stroke }));
      if (fit.truth) {
        drawn.truth.push(svg("path", { class: "outline truth", d: this.path(node, fit.truth), stroke: truth }));
        for (const i of this.shownOf(node, fit.truth, new Map())) drawn.truth.push(mark("truth", place(fit.truth[i])));
      }
      for (const index of this.shownOf(node, points, pinned)) {
        const position = place(points[index]);
        const fitted = (isFinal() && EVIDENCE[fit.evidence[index]]) || "seen";
        const kind = pinned.has(index) ? "pinned" : fitted === "pinned" ? "predicted" : fitted;
        this.targets.push({ index, position, kind, point: points[index] });
        const attributes = { "data-landmark": index, "data-off-slice": !this.isOnSlice(points[index]) };
        drawn.landmarks.push(filled(mark(kind, position, stroke), attributes, []));
        const name = this.source.names.get(index) ?? String(index);
        drawn.names.push(svg("text", { x: position[0] + 7, y: position[1] - 6, fill: stroke }, name));
        if (pinned.has(index)) {
          drawn.outlines.push(svg("path", { class: "moved", d: pathOf([place(fit.points[index]), position]) }));
        } else if (isFinal() && fit.ellipses) {
          const [long, short, angle] = fit.ellipses[this.number][index];
          const transform = `translate(${position}) rotate(${(angle * 180) / Math.PI})`;
          drawn.ellipses.push(svg("ellipse", { rx: long * this.scale, ry: short * this.scale, transform, stroke }));
        }
      }
    }
    const layers = Object.entries(drawn).filter(([name]) => display.layers[name]);
    this.overlay.replaceChildren(...layers.map(([name, elements]) => svg("g", { class: name }, elements)));
  }

  positionOf(event) {
    const { left, top } = this.canvas.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  }

  targetAt([x, y]) {
    let [nearest, least] = [null, REACH];
    for (const target of display.layers.landmarks ? this.targets : []) {
      const distance = Math.hypot(target.position[0] - x, target.position[1] - y);
      if (distance < least) [nearest, least] = [target, distance];
    }
    return nearest;
  }

  describe(position) {
    const target = this.targetAt(position);
    const unit = unitOf(this.source);
    const words = [`${(target?.point ?? this.pointAt(position)).map((value) => value.toFixed(1)).join(", ")} ${unit}`];
    if (target) words.unshift(landmarkName(this.fit.source, target.index));
    if (target && isFinal()) words.push(target.kind);
    const radius = target && isFinal() && target.kind !== "pinned" && this.fit.radii?.[target.index][0];
    if (radius) words.push(`95% within ${figure(radius, radius)} ${unit}`);
    this.readout.textContent = target || this.fit.given ? words.join("  ·  ") : "";
    this.canvas.style.cursor = target && this.editable ? "crosshair" : "";
  }

  drag(position) {
    const held = this.held;
    const shift = position.map((value, k) => value - held.position[k]);
    if (!held.moved && Math.hypot(...shift) < SLACK) return;
    if (held.target) {
      if (!held.moved) pins.remember(this.one);
      pins.set(this.one, this.fit.source, held.target.index, this.pointAt(position));
    } else {
      this.middle = held.middle.map((share, k) => clamp(share - shift[k] / this.size[k], -0.5, 1.5));
      this.draw();
    }
    held.moved = true;
  }

  listeners() {
    const release = () => (this.held = null);
    return {
      onpointerdown: (event) => {
        if (event.button) return;
        const position = this.positionOf(event);
        this.held = { position, middle: this.middle, target: this.editable && this.targetAt(position) };
        this.canvas.setPointerCapture(event.pointerId);
      },
      onpointermove: (event) => {
        if (this.held) this.drag(this.positionOf(event));
        this.describe(this.positionOf(event));
      },
      onpointerup: release,
      onpointercancel: release,
      onpointerleave: () => (this.readout.textContent = ""),
      ondblclick: (event) => {
        const target = this.editable && this.targetAt(this.positionOf(event));
        if (!target || target.kind === "pinned") return;
        pins.remember(this.one);
        pins.set(this.one, this.fit.source, target.index, target.point);
      },
      onwheel: (event) => {
        event.preventDefault();
        this.zoomBy(Math.exp(-event.deltaY / (event.deltaMode ? 15 : 400)), this.positionOf(event));
      },
    };
  }
}
