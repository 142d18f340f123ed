"""The sentences of a user's own string, and the string that is left when some are cut out."""

import itertools
from collections.abc import Sequence

import numpy as np
import sentencex


class Sentences:
    """A text whose `units` are spans of it, with nothing but white space between them."""

    def __init__(self, text: str) -> None:
        # Half of a surrogate pair becomes "?", which keeps the positions.
        found = sentencex.get_sentence_boundaries("en", text.encode(errors="replace").decode())
        starts = sorted({0, len(text), *(each["start_index"] for each in found)})
        edges = [0]
        for start, end in itertools.pairwise(starts):
            if (piece := text[start:end]).strip():
                edges += [end - len(piece.lstrip()), start + len(piece.rstrip())]
        pieces = [text[start:end] for start, end in itertools.pairwise([*edges, len(text)])]
        # Gap i comes before sentence i, and the last one ends the text.
        self.units, self._gaps = pieces[1::2], pieces[::2]

    def cut(self, keep: Sequence[bool] | np.ndarray) -> str:
        r"""Cuts out the sentences that are not kept. Of the gaps at a cut, the widest break stays.

        >>> Sentences("Dr. Lee paid $3.50. He left.\n\nIt rained.").cut([True, False, True])
        'Dr. Lee paid $3.50.\n\nIt rained.'
        """
        kept, pieces = np.flatnonzero(keep).tolist(), [self._gaps[0]]
        for at, following in itertools.zip_longest(kept, kept[1:]):
            gaps = self._gaps[at + 1 : following + 1] if following else self._gaps[-1:]
            pieces += [self.units[at], max(gaps, key=lambda gap: (gap.count("\n"), bool(gap)))]
        return "".join(pieces)
