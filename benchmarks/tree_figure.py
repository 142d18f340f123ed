"""Draws what the complete verifier does on one pair, for the manual.

python -m benchmarks.tree_figure PREMISE HYPOTHESIS OUT.svg
"""

import sys
from pathlib import Path
from typing import NamedTuple
from xml.sax.saxutils import escape

import numpy as np

from dam_ibp.data.examples import Example
from dam_ibp.models import storage
from dam_ibp.report.page import COLORS
from dam_ibp.verify.budget import Ledger
from dam_ibp.verify.goal import no_rise
from dam_ibp.verify.options import Options
from dam_ibp.verify.perturbations.reductions import Reductions
from dam_ibp.verify.search import Search
from dam_ibp.verify.solvers import branch_and_bound

LINE, INDENT, LETTER = 34, 22, 7.9


class Bounded(NamedTuple):
    keep: np.ndarray
    free: np.ndarray
    sizes: range
    excess: float  # of its bound over the nominal confidence
    parent: int | None


def trace(search):
    """The nodes that the tree bounds. A node's parent is the last before it that holds it."""
    found = []

    def spy(nodes):
        bounds = search.bounds.nodes(nodes)
        for keep, free, least, most, upper, constant, gains, _ in zip(*nodes, *bounds, strict=True):
            ranked = np.sort(gains[free])[::-1]
            linear = constant + ranked[:least].sum() + ranked[least:most].clip(0).sum()
            sizes = range(least + (~keep).sum(), most + (~keep).sum() + 1)
            holders = [
                at
                for at, other in enumerate(found)
                if not (((keep != other.keep) | free) & ~other.free).any()
                and set(sizes) <= set(other.sizes)
            ]
            excess = min(upper, linear) - search.goal.limit
            found.append(Bounded(keep, free, sizes, excess, holders[-1] if holders else None))
        return bounds

    spy.cost = search.bounds.nodes.cost
    return found, branch_and_bound.branch_and_bound(search, spy)


def draw(words, nodes):
    def walk(parent, depth):
        for at, node in enumerate(nodes):
            if node.parent == parent:
                yield at, depth
                yield from walk(at, depth + 1)

    order, parts = list(walk(None, 0)), []
    heights = {at: 28 + LINE * row for row, (at, _) in enumerate(order)}
    right = 30 + INDENT * max(d for _, d in order) + sum(LETTER * len(w) + 14 for w in words)
    for at, depth in order:
        node, x, y = nodes[at], 12 + INDENT * depth, heights[at]
        if node.parent is not None:
            path = f"M{x - 13} {heights[node.parent] + 8}V{y - 4}H{x - 2}"
            parts.append(f'<path d="{path}" fill="none" stroke="{COLORS["grey"]}"/>')
        for word, kept, free in zip(words, node.keep, node.free, strict=True):
            width = LETTER * len(word) + 10
            fill = "#fff" if free else "#cfe4f1" if kept else "#fdeadc"
            edge = f'stroke="{COLORS["grey"]}" stroke-dasharray="3 2"' if free else ""
            struck = "" if kept else 'text-decoration="line-through" fill="#a34700"'
            parts.append(f'<rect x="{x:.0f}" y="{y - 16}" width="{width:.0f}" height="24" rx="4" ')
            parts.append(f'fill="{fill}" {edge}/><text x="{x + 5:.0f}" y="{y}" {struck}>')
            parts.append(f"{escape(word)}</text>")
            x += width + 4
        splits = any(other.parent == at for other in nodes)
        fate = "pruned" if node.excess < 0 else "split" if splits else "the rest is scored"
        color = COLORS["green" if node.excess < 0 else "red" if splits else "blue"]
        sizes = f"{node.sizes[0]} to {node.sizes[-1]} deleted"
        note = f"{sizes}, bound {node.excess:+.2f}: {fate}"
        parts.append(f'<text x="{right:.0f}" y="{y}" fill="{color}">{note}</text>')
    size = f'width="{right + 340:.0f}" height="{LINE * len(order) + 14}"'
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="monospace" font-size="13">\n'
        f'<rect {size} fill="#fff"/>\n{"".join(parts)}\n</svg>\n'
    )


def main(premise, hypothesis, output):
    [[encoded]] = storage.load("shipped").encode([Example((premise, hypothesis))], Options())
    ledger, reductions = Ledger(encoded), Reductions.allowed([False] * len(encoded.units))
    nodes, outcome = trace(Search(ledger, no_rise(encoded.full), reductions))
    scored = ledger.scored(reductions)
    print(f"{outcome.verdict}: {len(nodes)} bounds, and {len(scored)} reductions scored")
    Path(output).write_text(draw(encoded.units, nodes))


if __name__ == "__main__":
    main(*sys.argv[1:])
