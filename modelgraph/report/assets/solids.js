// The panes of a source that was fitted with no volume: its surface in 3D, and its silhouette in each traced view.

const TURN = 0.01; // radians for each screen pixel of a drag
const MARGINS = [36, 80]; // screen pixels for the caption above and the legend below
const colouring = { key: null }; // what the surfaces are coloured by, which lasts from case to case

const dot = (u, v) => u[0] * v[0] + u[1] * v[1] + u[2] * v[2];
const rgbOf = (hex) => [1, 3, 5].map((at) => parseInt(hex.slice(at, at + 2), 16));
const extentOf = (points, axis) => [1, -1].map((sign) => least(points, (point) => sign * point[axis])[axis]);

// A canvas that can be panned and zoomed, with a scale bar. It stands in `scene.viewers`, but nothing is dragged in it.
class Sketch {
  constructor(fit, title, unit) {
    Object.assign(this, { fit, unit, canvas: html("canvas"), ruler: html("p", { class: "ruler" }) });
    const onpointerdown = (event) => {
      scene.active = this;
      this.canvas.setPointerCapture(event.pointerId);
      this.grip = [event.clientX, event.clientY];
    };
    const onpointermove = ({ clientX, clientY, buttons, shiftKey }) => {
      if (!buttons || !this.grip) return;
      this.drag([clientX - this.grip[0], clientY - this.grip[1]], shiftKey || buttons > 1);
      this.grip = [clientX, clientY];
    };
    const onwheel = (event) => {
      event.preventDefault();
      this.zoomBy(Math.exp((-event.deltaY * (event.deltaMode ? 30 : 1)) / 400));
    };
    const onpointerup = () => (this.grip = null);
    filled(this.canvas, { onpointerdown, onpointermove, onpointerup, onwheel, oncontextmenu: (event) => event.preventDefault() }, []);
    this.element = html("figure", { class: "pane sketch" }, this.canvas, html("figcaption", {}, title), this.ruler);
    this.reset();
  }

  reset() {
    Object.assign(this, { zoom: 1, shift: [0, 0] });
  }

  reveal() {}

  // So that a pin can be removed.
  get editable() {
    return mode !== "evaluation" && isFinal() && !scene.frozen;
  }

  drag(shift) {
    this.panBy(shift);
  }

  zoomBy(factor) {
    const change = clamp(this.zoom * factor, 0.5, MOST_ZOOM) / this.zoom;
    Object.assign(this, { zoom: this.zoom * change, shift: this.shift.map((value) => value * change) });
    this.draw();
  }

  panBy(shift) {
    this.shift = this.shift.map((value, k) => value + shift[k]);
    this.draw();
  }

  // `extents` are the width and height that must fit. Gives the pen and the canvas's pixels for each unit.
  begin(extents) {
    const screen = [this.element.clientWidth, this.element.clientHeight];
    const room = [0.9 * screen[0], Math.max(screen[1] - MARGINS[0] - MARGINS[1], screen[1] / 2)];
    const scale = this.zoom * Math.min(...room.map((length, k) => length / extents[k]));
    if (!(scale > 0)) return [];
    [this.canvas.width, this.canvas.height] = screen.map((length) => Math.round(length * devicePixelRatio));
    this.origin = screen.map((length, k) => ((length + k * (MARGINS[0] - MARGINS[1])) / 2 + this.shift[k]) * devicePixelRatio);
    const decade = 10 ** Math.floor(Math.log10(100 / scale));
    const length = decade * [5, 2, 1].find((step) => step * decade * scale <= 100.001);
    this.ruler.style.width = `${length * scale}px`;
    this.ruler.textContent = `${+length.toPrecision(1)} ${this.unit}`;
    return [this.canvas.getContext("2d"), scale * devicePixelRatio];
  }

  dots(pen, places, colour, size) {
    pen.fillStyle = colour;
    const side = size * devicePixelRatio;
    for (const [x, y] of places) pen.fillRect(x - side / 2, y - side / 2, side, side);
  }
}

// Triangles with a colour at each vertex, nearest first by a depth buffer, which it gives back.
function rasterise(image, places, colours, faces) {
  const { width, height, data } = image;
  const depths = new Float32Array(width * height).fill(-Infinity);
  for (const [i, j, k] of faces) {
    const [[ax, ay, az], [bx, by, bz], [cx, cy, cz]] = [places[i], places[j], places[k]];
    const area = (bx - ax) * (cy - ay) - (cx - ax) * (by - ay);
    const [right, bottom] = [Math.min(Math.max(ax, bx, cx), width - 1), Math.min(Math.max(ay, by, cy), height - 1)];
    for (let y = Math.max(Math.ceil(Math.min(ay, by, cy)), 0); y <= bottom; y++) {
      for (let x = Math.max(Math.ceil(Math.min(ax, bx, cx)), 0); x <= right; x++) {
        const v = ((x - ax) * (cy - ay) - (cx - ax) * (y - ay)) / area;
        const w = ((bx - ax) * (y - ay) - (x - ax) * (by - ay)) / area;
        const u = 1 - v - w;
        const at = y * width + x;
        const depth = u * az + v * bz + w * cz;
        if (!(Math.min(u, v, w) > -1e-6 && depth > depths[at])) continue;
        depths[at] = depth;
        for (let c = 0; c < 3; c++) data[4 * at + c] = u * colours[i][c] + v * colours[j][c] + w * colours[k][c];
        data[4 * at + 3] = 255;
      }
    }
  }
  return depths;
}

// How squarely the surface faces the eye at each vertex.
function lighting(places, faces) {
  const normals = places.map(() => [0, 0, 0]);
  for (const face of faces) {
    const [u, v] = [1, 2].map((k) => places[face[k]].map((value, axis) => value - places[face[0]][axis]));
    for (const i of face) for (let k = 0; k < 3; k++) normals[i][k] += u[(k + 1) % 3] * v[(k + 2) % 3] - u[(k + 2) % 3] * v[(k + 1) % 3];
  }
  return normals.map((normal) => 0.45 + (0.55 * Math.abs(normal[2])) / (Math.hypot(...normal) || 1));
}

class SurfaceSketch extends Sketch {
  constructor(fit) {
    const title = [about.sources[fit.source].name, !fit.solid.observed && "not given: predicted"];
    super(fit, title.filter(Boolean).join(" · "), "mm");
    this.faces = nodesOf(fit.source).flatMap((node) => node.faces?.map((face) => face.map((i) => node.indices[i])) ?? []);
    const turned = fit.points.filter(isFinitePoint).map((point) => this.axes.map((axis) => dot(axis, point)));
    const ends = [0, 1, 2].map((axis) => extentOf(turned, axis));
    this.extents = ends.map(([low, high]) => high - low);
    this.middle = [0, 1, 2].map((k) => ends.reduce((sum, [low, high], axis) => sum + (this.axes[axis][k] * (low + high)) / 2, 0));
    if (!fit.colourings) return;
    const onchange = () => {
      colouring.key = this.select.value;
      this.select.blur();
      drawViewers();
    };
    const options = fit.colourings.map(({ key, title }) => html("option", { value: key }, title));
    this.select = html("select", { onchange, "aria-label": "Colour by" }, options);
    this.ticks = html("p");
    const bar = html("i", { style: `background: linear-gradient(to right, ${about.colours.scale})` });
    this.absent = html("p", { class: "absent" }, html("b", { style: `background: ${about.colours.absent}` }), "no data near");
    this.element.append(html("div", { class: "legend" }, this.select, bar, this.ticks, this.absent));
  }

  reset() {
    super.reset();
    this.axes = this.fit.solid.axes;
  }

  drag(shift, pans) {
    if (pans) return this.panBy(shift);
    const turned = (a, b, angle) => [
      a.map((value, k) => value * Math.cos(angle) + b[k] * Math.sin(angle)),
      b.map((value, k) => value * Math.cos(angle) - a[k] * Math.sin(angle)),
    ];
    let [right, up, eye] = this.axes;
    [right, eye] = turned(right, eye, TURN * shift[0]);
    [up, eye] = turned(up, eye, -TURN * shift[1]);
    this.axes = [right, up, eye];
    this.draw();
  }

  // At each vertex. Earlier stages, and cases that the page holds little of, have their nodes' own.
  colours() {
    const { colourings, points, source } = this.fit;
    const shown = isFinal() && colourings && (colourings.find(({ key }) => key === colouring.key) ?? colourings[0]);
    if (this.select) this.select.parentElement.hidden = !shown;
    if (!shown) {
      const colours = points.map(() => [0, 0, 0]);
      for (const node of nodesOf(source)) for (const index of node.indices) colours[index] = rgbOf(node.colour);
      return colours;
    }
    const [values, scale] = [unpack(shown.values).flat(), about.colours.scale.map(rgbOf)];
    this.select.value = shown.key;
    this.ticks.replaceChildren(...["0", `${shown.end / 2}`, `${shown.end} mm`].map((text) => html("span", {}, text)));
    this.absent.hidden = shown.key !== "distance" || !values.some(Number.isNaN);
    const last = scale.length - 1;
    return values.map((value) => scale[Math.min(Math.round((last * value) / shown.end), last)] ?? rgbOf(about.colours.absent));
  }

  draw() {
    const [pen, scale] = this.begin(this.extents);
    if (!pen) return;
    const place = (point) => {
      const [x, y, z] = this.axes.map((axis) => scale * (dot(axis, point) - dot(axis, this.middle)));
      return [this.origin[0] + x, this.origin[1] - y, z];
    };
    const [places, image] = [pointsOf(this.fit).map(place), new ImageData(this.canvas.width, this.canvas.height)];
    const light = lighting(places, this.faces);
    const colours = this.colours().map((rgb, i) => rgb.map((value) => value * light[i]));
    const depths = rasterise(image, places, colours, this.faces);
    pen.putImageData(image, 0, 0);
    if (!isShown("landmarks")) return;
    const inFront = ([x, y, z]) => z > depths[Math.round(y) * image.width + Math.round(x)];
    this.dots(pen, unpack(this.fit.strays ?? []).map(place).filter(inFront), "#e5e7eb", 2);
    for (const node of nodesOf(this.fit.source)) if (!node.faces) this.dots(pen, node.indices.map((i) => places[i]), node.colour, 6);
    this.dots(pen, [...pinsOf(this.fit).keys()].map((index) => places[index]), about.colours.pinned, 7);
  }
}

const silhouettePath = (segments, place) =>
  unpack(segments).map(([ax, ay, bx, by]) => pathOf([place([ax, ay]), place([bx, by])])).join("");

class OutlineSketch extends Sketch {
  constructor(fit, number) {
    const { name, outline } = fit.projections[number];
    super(fit, `${name} · white: silhouette`, "px");
    Object.assign(this, { number, outline: unpack(outline) });
    this.ends = [0, 1].map((axis) => extentOf(this.outline, axis));
  }

  draw() {
    const [pen, scale] = this.begin(this.ends.map(([low, high]) => high - low));
    if (!pen) return;
    const place = (point) => this.ends.map(([low, high], k) => this.origin[k] + scale * (point[k] - (low + high) / 2));
    Object.assign(pen, { strokeStyle: about.colours.silhouette, lineWidth: 1.5 * devicePixelRatio });
    if (isFinal() && isShown("outlines")) pen.stroke(new Path2D(silhouettePath(this.fit.projections[this.number].silhouette, place)));
    if (isShown("landmarks")) this.dots(pen, this.outline.map(place), about.colours.nodes[0], 2);
  }
}

function viewersOf(fit) {
  if (!fit.solid) return fit.panes.map((_, number) => new Viewer(fit, number));
  return [new SurfaceSketch(fit), ...(fit.projections ?? []).map((_, number) => new OutlineSketch(fit, number))];
}
