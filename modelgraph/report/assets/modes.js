// Sliders that move a node's landmarks along its modes.

const spaces = Array.from(document.querySelectorAll("script.space"), parsed);
let drawShapes = () => {};

// How a source is seen: flat, or along each axis. `axes` run across and down, and `sign` reverses both.
function projections(source) {
  if (source.dimension === 2) return [{ name: "", axes: [0, 1], sign: 1 }];
  return graphs[0].slices.map(([name, axes]) => ({
    name: source.imaged ? name : axes.map((axis) => "xyz"[axis]).join("–"),
    axes,
    sign: -1,
  }));
}

// Each mode's displacement runs straight between its knots, and the modes' displacements add up.
function shapeAt(mean, knots, modes) {
  const points = mean.map((point) => [...point]);
  for (const { moves, slider } of modes) {
    const at = slider.valueAsNumber;
    knots.forEach((knot, k) => {
      const weight = 1 - Math.abs(at - knot) / (6 / knots.length);
      if (weight <= 0) return;
      points.forEach((point, i) => moves[k][i].forEach((move, axis) => (point[axis] += weight * move)));
    });
  }
  return points;
}

// Triangles from back to front, shaded by how squarely they face the eye.
function paintSurfaces(pen, surfaces, place, axes) {
  const depth = 3 - axes[0] - axes[1];
  const toward = [1, 1, -1][depth];
  const triangles = surfaces.flatMap(({ node, points }) =>
    node.faces.map((face) => {
      const corners = face.map((i) => points[i]);
      return { node, corners, near: toward * (corners[0][depth] + corners[1][depth] + corners[2][depth]) };
    }),
  );
  for (const { node, corners } of triangles.sort((a, b) => a.near - b.near)) {
    const [u, v] = [1, 2].map((k) => corners[k].map((value, axis) => value - corners[0][axis]));
    const normal = [0, 1, 2].map((k) => u[(k + 1) % 3] * v[(k + 2) % 3] - u[(k + 2) % 3] * v[(k + 1) % 3]);
    const light = 0.25 + (0.75 * Math.abs(normal[depth])) / (Math.hypot(...normal) || 1);
    const rgb = [1, 3, 5].map((at) => Math.round(light * parseInt(node.colour.slice(at, at + 2), 16)));
    pen.fillStyle = pen.strokeStyle = `rgb(${rgb})`;
    pen.beginPath();
    for (const corner of corners) pen.lineTo(...place(corner));
    pen.fill();
    pen.stroke();
  }
}

function paintOutline(pen, { node, points }, place, colour) {
  const outline = new Path2D(outlinePath(node, points, place));
  pen.strokeStyle = colour ?? node.colour;
  pen.lineWidth = colour ? 1 : 2;
  pen.stroke(outline);
  pen.fillStyle = `${node.colour}1c`;
  if (node.closed && !colour) pen.fill(outline, "evenodd");
  pen.fillStyle = pen.strokeStyle;
  for (const point of points) {
    pen.beginPath();
    pen.arc(...place(point), colour ? 1.5 : 3, 0, 2 * Math.PI);
    pen.fill();
  }
}

// `frame` holds the points that set the view, so that it stays still while the shape moves.
function paintShape(canvas, { axes, sign }, frame, mean, moved) {
  const screen = [canvas.clientWidth, canvas.clientHeight];
  [canvas.width, canvas.height] = screen.map((length) => length * devicePixelRatio);
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  const ends = [0, 1, 2].map((axis) =>
    [Math.min, Math.max].map((pick) => frame.reduce((end, point) => pick(end, point[axis]), frame[0][axis])),
  );
  const extents = ends.map(([low, high]) => high - low || 1e-9);
  const fits = sign < 0 ? [Math.min(...screen) / Math.max(...extents)] : screen.map((length, k) => length / extents[k]);
  const scale = 0.72 * Math.min(...fits);
  const place = (point) =>
    axes.map((axis, k) => screen[k] / 2 + sign * scale * (point[axis] - (ends[axis][0] + ends[axis][1]) / 2));
  const isSurface = ({ node }) => node.faces && sign < 0;
  paintSurfaces(pen, moved.filter(isSurface), place, axes);
  for (const part of mean) if (!isSurface(part)) paintOutline(pen, part, place, "#64748b");
  for (const part of moved) if (!isSurface(part)) paintOutline(pen, part, place);
}

function sliderRows(modes) {
  return modes.flatMap((mode, i) => {
    const output = html("output", {}, "0.0");
    const oninput = () => {
      output.textContent = mode.slider.valueAsNumber.toFixed(1).replace("-", "−");
      drawShapes();
    };
    mode.slider = html("input", { type: "range", min: -3, max: 3, step: 0.1, value: 0, oninput });
    const share = html("span", { class: "quiet", title: "Share of the variance" }, `${(100 * mode.share).toFixed(0)}%`);
    const row = html("label", { class: "slider" }, html("span", {}, `Mode ${mode.number}`), share, mode.slider, output);
    return mode.group === modes[i - 1]?.group ? [row] : [html("h3", {}, mode.group), row];
  });
}

function openSpace() {
  const space = spaces[$("space").selectedIndex];
  if (!space) {
    $("space-about").textContent = "No node of this model has modes.";
    return;
  }
  const mean = unpack(space.mean);
  const modes = space.modes.map((mode) => ({ ...mode, moves: mode.moves.map(unpack) }));
  $("sliders").replaceChildren(...sliderRows(modes));
  $("space-about").textContent =
    `${space.scheme ? "How its structures vary together" : "How this structure's shape varies"} in the training ` +
    `cases, in standard deviations from the mean. ${modes.length} of ${counted(space.total, "mode")}.`;

  const nodes = space.leaves.map((leaf) => graphs[0].nodes[leaf]);
  const partsOf = (points, source) => {
    let end = 0;
    const parts = nodes.map((node) => ({ node, points: points.slice(end, (end += node.indices.length)) }));
    return parts.filter(({ node }) => node.source === source);
  };
  const sources = [...new Set(nodes.map((node) => node.source))];
  const views = sources.flatMap((source) =>
    projections(graphs[0].sources[source]).map((projection) => ({ source, projection, canvas: html("canvas") })),
  );
  $("shapes").replaceChildren(
    ...views.map(({ source, projection, canvas }) => {
      const title = [graphs[0].sources.length > 1 && graphs[0].sources[source].name, projection.name].filter(Boolean);
      return html("figure", { class: "pane" }, canvas, html("figcaption", {}, title.join(" · ")));
    }),
  );
  drawShapes = () => {
    const points = shapeAt(mean, space.knots, modes);
    for (const { source, projection, canvas } of views) {
      const rest = partsOf(mean, source);
      paintShape(canvas, projection, rest.flatMap((part) => part.points), rest, partsOf(points, source));
    }
  };
  drawShapes();
}

function connectModes() {
  const label = (space) => (space.scheme ? `${space.name} (${space.scheme})` : space.name);
  $("space").append(...spaces.map((space) => html("option", {}, label(space))));
  on("space", "change", openSpace);
  on("to-mean", "click", openSpace);
  document.querySelector("[data-tab=modes]").addEventListener("click", openSpace, { once: true });
  new ResizeObserver(() => drawShapes()).observe($("shapes"));
}
