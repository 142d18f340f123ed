"""How under-sensitive a model is: how far its confidence rises, and without which words."""

import bisect
import collections
import itertools
from collections.abc import Mapping
from typing import Any, NamedTuple

from markupsafe import Markup

from dam_ibp.report import page, wording

_RISES = (0.0, 0.01, 0.1, 0.25, 0.5, 1.0, 2.0, 4.0)
_WORDS = 12


class RaisingWord(NamedTuple):
    spelling: str
    raised: int  # how often deleting it alone raised the confidence
    tried: int


class Sensitivity:
    """Takes `--output` records one at a time, and keeps only counts."""

    def __init__(self, side: str) -> None:
        self._side = side
        self._rises = [0] * len(_RISES)
        self._raised: collections.Counter[str] = collections.Counter()
        self._tried: collections.Counter[str] = collections.Counter()
        # For each thing that is kept: by how many examples each percentage of the words can go.
        self._deletable = {"label": [0] * 101, "confidence": [0] * 101}
        self._verified = 0

    def add(self, record: Mapping[str, Any]) -> None:
        tokens = [token.lower() for token in record[f"{self._side}_tokens"]]
        if not record.get("verdict") and not record.get("shortest_same_label"):
            return
        self._verified += 1
        if (witness := record.get("witness")) and record.get("radius") is None:
            rise = witness["confidence"] - record["confidence"]
            self._rises[max(bisect.bisect_left(_RISES, rise) - 1, 0)] += 1
        raising = record.get("raising_tokens")
        if raising is not None and wording.question(record)["unit"] == "word":
            self._tried.update(tokens)
            self._raised.update(tokens[index] for index in raising)
        for kept, counts in self._deletable.items():
            shortest = record.get(f"shortest_same_{kept}")
            counts[100 * len(shortest["deleted"]) // len(tokens) if shortest else 0] += 1

    def rises(self) -> list[tuple[float, int]]:
        """Each size of rise, with the number of examples whose witness is above it."""
        above = list(itertools.accumulate(reversed(self._rises)))[::-1]
        return list(zip(_RISES, above, strict=True))

    def words(self) -> list[RaisingWord]:
        return [
            RaisingWord(word, n, self._tried[word]) for word, n in self._raised.most_common(_WORDS)
        ]

    def median_deletable(self, kept: str) -> float:
        """The share of its words that at least half of the examples can lose."""
        return max(share for share, part in self._curve(kept) if part >= 0.5)

    def deletable_plot(self) -> Markup | None:
        """The paper's Figure 2, if any shortest reductions were found."""
        if self._deletable["label"][0] == self._verified:
            return None
        from matplotlib.figure import Figure
        from matplotlib.ticker import PercentFormatter

        with page.plot_style():
            figure = Figure(figsize=(4.8, 3.2))
            axes = figure.subplots()
            for kept in self._deletable:
                shares, parts = zip(*self._curve(kept), strict=True)
                axes.step(parts, shares, label=f"with the {kept} kept", clip_on=False)
            axes.set(xlim=(0, 1), ylim=(0, 1))
            axes.set(xlabel="Share of the examples", ylabel="Share that can go, at least")
            axes.xaxis.set_major_formatter(PercentFormatter(1, decimals=0))
            axes.yaxis.set_major_formatter(PercentFormatter(1, decimals=0))
            axes.legend(loc="lower left")
            return page.svg(figure)

    def _curve(self, kept: str) -> list[tuple[float, float]]:
        """Each share of the words, with the share of the examples that can lose so many."""
        counts = self._deletable[kept]
        return [(percent / 100, sum(counts[percent:]) / self._verified) for percent in range(101)]
