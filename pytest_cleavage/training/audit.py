"""How a training set holds each U metal, and its oxygen density: Warford et al., section 2.5."""

import bisect
import itertools
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from pytest_cleavage.core.text import format_table
from pytest_cleavage.data.hubbard import U_METALS, has_u
from pytest_cleavage.training import frames

PERCENTILES = {"min": 0, "5%": 5, "25%": 25, "median": 50, "75%": 75, "95%": 95, "max": 100}
#: The lower edges of the histogram's bins, in O atoms per Å³. A dense oxide has about 0.05.
EDGES = (0, 0.0025, 0.005, 0.01, 0.02, 0.04, 0.06)


@dataclass
class _Tally:
    frames: int = 0
    with_u: int = 0
    without_oxygen: int = 0
    without_cell: int = 0
    #: Frames by density to three figures, which bounds the memory.
    densities: Counter[float] = field(default_factory=Counter)
    density_sum: float = 0.0

    def figures(self) -> dict[str, Any]:
        return {
            "frames": self.frames,
            "with_u": self.with_u,
            "share_with_u": 100 * self.with_u / self.frames if self.frames else None,
            "fluorine_only": self.without_oxygen,
            "without_cell": self.without_cell,
            "oxygen_density": self._distribution() if self.densities else None,
        }

    def _distribution(self) -> dict[str, Any]:
        values = sorted(self.densities)
        below = list(itertools.accumulate(self.densities[value] for value in values))
        histogram = [0] * len(EDGES)
        for value, count in self.densities.items():
            histogram[bisect.bisect_right(EDGES, value) - 1] += count
        return {
            "frames": below[-1],
            "mean": self.density_sum / below[-1],
            **{
                name: values[bisect.bisect_left(below, below[-1] * percent / 100)]
                for name, percent in PERCENTILES.items()
            },
            "histogram": histogram,
        }


def audit(stream: Iterable[frames.Frame]) -> dict[str, Any]:
    tallies = {metal: _Tally() for metal in U_METALS}
    total = with_u = shifted = 0
    for frame in stream:
        composition = frames.composition(frame)
        applies, oxygens = has_u(composition), composition.get("O", 0)
        total += 1
        with_u += applies
        shifted += frames.MARK in frame.info
        volume = frames.volume(frame) if applies and oxygens else None
        for metal in composition.keys() & tallies.keys():
            tally = tallies[metal]
            tally.frames += 1
            tally.with_u += applies
            if volume:
                tally.densities[float(f"{oxygens / volume:.3g}")] += 1
                tally.density_sum += oxygens / volume
            elif oxygens:
                tally.without_cell += 1
            elif applies:
                tally.without_oxygen += 1
    return {
        "frames": total,
        "with_u": with_u,
        "shifted": shifted,
        "histogram_edges": EDGES,
        "metals": {metal: tally.figures() for metal, tally in tallies.items()},
    }


def describe(result: dict[str, Any]) -> str:
    shares, spreads, histograms = [], [], []
    for metal, found in result["metals"].items():
        share = "-" if found["share_with_u"] is None else f"{found['share_with_u']:.1f}%"
        counts = [f"{found[k]:,}" for k in ("frames", "with_u", "fluorine_only", "without_cell")]
        shares.append([metal, *counts[:2], share, *counts[2:]])
        if density := found["oxygen_density"]:
            spreads.append([metal, *(f"{density[name]:#.3g}" for name in ("mean", *PERCENTILES))])
            parts = [count / density["frames"] for count in density["histogram"]]
            histograms.append([metal, *(f"{part:.1%}" for part in parts)])
    blocks = [
        f"Frames: {result['frames']:,}. With U by the Materials Project's rule: "
        f"{result['with_u']:,}. Already shifted: {result['shifted']:,}.",
        format_table([["Metal", "Frames", "With U", "Share", "F but no O", "No cell"], *shares]),
    ]
    if spreads:
        bins = [f"{low}-{high}" for low, high in itertools.pairwise(EDGES)] + [f"{EDGES[-1]}+"]
        blocks += [
            "O atoms per Å³ in the frames with U and O. Low values go with a worse fault.",
            format_table([["Metal", "mean", *PERCENTILES], *spreads]),
            format_table([["Metal", *bins], *histograms]),
        ]
    return "\n\n".join(blocks)
