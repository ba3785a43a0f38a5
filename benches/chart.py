"""Draws docs/images/performance.png from the last full run of `benches/run`. Needs matplotlib."""

import json
from pathlib import Path

import matplotlib.pyplot as plt

ROOT = Path(__file__).parent.parent
PANELS = {
    "Odd sizes and named layouts, against memcpy": ("memcpy", ("odd sizes", "whole", "named")),
    "Through a device, against memcpy": ("memcpy", ("CopyTiles", "CopyTexture", "to texture")),
    "The standard swizzle, against Intel gmmlib": ("gmmlib", ("CopyTiles", "Write", "box", "All")),
}


def main() -> None:
    rows = json.loads((ROOT / "target/release/compare.json").read_text())
    groups = [
        [row for row in rows if row["peer"] == peer and any(it in row["name"] for it in words)]
        for peer, words in PANELS.values()
    ]
    heights = [len(group) for group in groups]
    figure, panels = plt.subplots(3, figsize=(9, 9), height_ratios=heights, layout="constrained")
    for panel, title, group in zip(panels, PANELS, groups, strict=True):
        panel.barh([row["name"] for row in group], [row["ratio"] for row in group], color="#4c8cbf")
        for index, row in enumerate(group):
            panel.text(0, index, f"  {row['ratio']:.2f}x", color="white", va="center")
        panel.axvline(1, color="black", linewidth=0.7)
        panel.set(title=title, xlim=(0, 2.6), ylim=(len(group) - 0.5, -0.5))
        panel.spines[["top", "right"]].set_visible(False)
    panels[-1].set_xlabel("times as fast")
    figure.savefig(ROOT / "docs/images/performance.png", dpi=100)


if __name__ == "__main__":
    main()
