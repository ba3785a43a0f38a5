"""Draws docs/images/performance.png from the last full run of `benches/run`. Needs matplotlib."""

import json
from pathlib import Path

import matplotlib.pyplot as plt

ROOT = Path(__file__).parent.parent
PANELS = {"gmmlib": "Against Intel gmmlib at its best", "memcpy": "Against memcpy of each tile"}


def main() -> None:
    rows = json.loads((ROOT / "target/release/compare.json").read_text())
    groups = [
        [row for row in rows if row["peer"] == peer and (row["target"] or peer == "gmmlib")]
        for peer in PANELS
    ]
    heights = [len(group) for group in groups]
    figure, panels = plt.subplots(2, figsize=(9, 8.5), height_ratios=heights, layout="constrained")
    for panel, title, group in zip(panels, PANELS.values(), groups, strict=True):
        names = [row["name"] for row in group]
        panel.barh(names, [row["ratio"] for row in group], color="#4c8cbf")
        for index, row in enumerate(group):
            panel.text(0, index, f"  {row['ratio']:.2f}x", color="white", va="center")
        goals = [(row["target"], row["name"]) for row in group if row["target"]]
        panel.scatter(*zip(*goals, strict=True), marker="|", s=200, color="#c0392b", label="goal")
        panel.axvline(1, color="black", linewidth=0.7)
        panel.set(title=title, xlabel="times as fast", ylim=(len(group) - 0.5, -0.5))
        panel.spines[["top", "right"]].set_visible(False)
        panel.legend(loc="upper right", frameon=False)
    figure.savefig(ROOT / "docs/images/performance.png", dpi=100)


if __name__ == "__main__":
    main()
