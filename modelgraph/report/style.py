"""What every picture has in common."""

from modelgraph.solve.parts import Parts

# Light enough to show on a radiograph. Red is kept for doubt, yellow for pins and magenta for the truth.
PALETTE = ("#38bdf8", "#4ade80", "#fb923c", "#b69cff", "#67f5f0", "#d9b38c", "#bef264", "#818cf8")
WEAK, PINNED, TRUTH = "#ff4d4d", "#ffe600", "#ff2bd6"
SILHOUETTE = "#ffffff"
DISCLAIMER = "Research software, not a medical device"


def node_colours(parts: Parts) -> dict[str, str]:
    return {name: PALETTE[i % len(PALETTE)] for i, name in enumerate(parts.nodes)}
