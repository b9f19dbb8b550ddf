// Outlines and marks as SVG. `place` takes a point to the screen.

const pathOf = (points, closed) =>
  points.length ? `M${points.map(([x, y]) => `${x.toFixed(2)} ${y.toFixed(2)}`).join("L")}${closed ? "Z" : ""}` : "";

// Of a node's own points. An outline breaks where a point is missing.
function outlinePath(node, points, place) {
  return node.outlines
    .flatMap((run) => {
      const pieces = [[]];
      for (const i of node.closed ? [...run, run[0]] : run) {
        if (isFinitePoint(points[i])) pieces.at(-1).push(place(points[i]));
        else pieces.push([]);
      }
      return pieces.map((piece) => pathOf(piece));
    })
    .join("");
}

// Where a surface crosses the plane in which `height` is 0: the two ends of each piece, and the triangle it lies in.
function cut(node, points, height) {
  const heights = points.map(height);
  return node.faces.flatMap((face) => {
    if (face.every((i) => heights[i] > 0 === heights[face[0]] > 0)) return [];
    const ends = face.flatMap((a, corner) => {
      const b = face[(corner + 1) % 3];
      if (heights[a] > 0 === heights[b] > 0) return [];
      const share = heights[a] / (heights[a] - heights[b]);
      return [points[a].map((value, axis) => value + share * (points[b][axis] - value))];
    });
    return ends.every(isFinitePoint) ? { ends, corners: face.map((i) => node.indices[i]) } : [];
  });
}

const distance = (p, q) => Math.hypot(...p.map((value, axis) => value - q[axis]));
const least = (items, size) => items.reduce((best, item) => (size(item) < size(best) ? item : best), items[0]);

function nearestOnSegment([x, y], [ax, ay], [bx, by]) {
  const share = clamp(((x - ax) * (bx - ax) + (y - ay) * (by - ay)) / ((bx - ax) ** 2 + (by - ay) ** 2) || 0, 0, 1);
  return [ax + share * (bx - ax), ay + share * (by - ay)];
}

const EVIDENCE = { s: "seen", w: "weak", p: "predicted", x: "pinned" };

// Kinds differ in shape as well as colour.
function mark(kind, [x, y], colour) {
  const common = { class: `mark ${kind}`, transform: `translate(${x} ${y})` };
  if (kind === "weak") return svg("path", { ...common, d: "M0 -6L5.2 3H-5.2Z", fill: about.colours.weak });
  if (kind === "pinned") return svg("path", { ...common, d: "M-4 -4H4V4H-4Z", fill: about.colours.pinned });
  if (kind === "truth") return svg("path", { ...common, d: "M-4 0H4M0 -4V4", stroke: about.colours.truth });
  if (kind === "predicted") return svg("circle", { ...common, r: 3.6, stroke: colour });
  return svg("circle", { ...common, r: 3.2, fill: colour });
}
