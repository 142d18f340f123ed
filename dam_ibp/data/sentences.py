"""The sentences of a user's own string, and the string that is left when some are cut out.

When in doubt, we split. Too many units only add reductions to check, and too few would hide some.
So no quotation mark or bracket holds sentences together, and every line is a unit.
"""

import itertools
from collections.abc import Sequence

import numpy as np
import regex

_NEW_LINE = r"[\n\r\v\f\x85\u2028\u2029]|(?i:</?(?:br|p|div|li|ul|ol) ?/?>)"
_SPACE = rf"(?:{_NEW_LINE}|[\s\u200b])"
_MARK = r"[\p{Sentence_Terminal}…]"
_CLOSER = r"""[\p{Pe}\p{Pf}"'*_]|\p{Pi}(?=\s)|\[\d{1,3}\]"""
_STOP = rf"{_MARK}(?:\p{{Zs}}?{_MARK})*+(?:{_CLOSER})*+"
_CANDIDATE = regex.compile(rf"(?:{_STOP}|(?={_SPACE}))(?P<gap>{_SPACE}*+)")
_LINE_BREAK = regex.compile(_NEW_LINE)

_TITLE = r"Mrs?|Ms|Dr|Prof|St|Mt|Lt|Col|Gen|Sgt|Capt|Rev|Sen|Rep|Gov|[Vv]s|cf|e\.g|i\.e"
_BEFORE_A_NUMBER = r"Jan|Feb|Mar|Apr|Ju[nl]|Aug|Sept?|Oct|Nov|Dec|No|[Vv]ol|Fig|pp?|ca?|approx"
_SHORT_FORM = r"etc|al|Inc|Ltd|Co|Corp|Bros|[JS]r|(?:\p{L}{1,2}\.){1,4}\p{L}"
_OPENER = r"The|Th[ie]se?|That|Then|There|They|It|He|She|We|You|My|But|And|In|If|No\w*|[AI](?!\.)"
# Each of these is matched where a candidate starts.
_ENDS = regex.compile(
    "|".join(
        [
            rf"{_STOP}{_SPACE}",
            rf"(?![.!?…]){_MARK}",  # Chinese and Japanese put no space after theirs.
            rf"(?<=\p{{Ll}}{{2}}|[\d)]){_STOP}(?:\p{{Lu}}\p{{Ll}}|[AI][ '])",  # "It broke.Then"
            r"(?<=[:;]-?[()DP]|\p{Extended_Pictographic}\W?)\s++\p{Lu}",  # "Sad :( It broke"
        ]
    )
)
_GOES_ON = regex.compile(
    "|".join(
        [
            rf"(?<=\b(?:{_TITLE}))\.\s*+(?!(?:{_OPENER})\b)\w",
            rf"(?<=\b(?:{_BEFORE_A_NUMBER}))\.\s++\d",
            rf"(?<=\b(?:{_SHORT_FORM}))\.\s++[\p{{Ll}}\d(]",
            # An initial follows a name or another initial, or comes before one.
            rf"(?<=\b\p{{Lu}}(?:\p{{Ll}}{{1,20}}|\.) \p{{Lu}})\.\s++(?!(?:{_OPENER})\b)\p{{Lu}}",
            r"(?<=\b\p{Lu})\.\s++\p{Lu}\.",
            rf"(?<=(?:^|{_NEW_LINE}) {{0,8}}\d{{1,2}})\.\s",  # the number of an item of a list
            rf"[!?](?:{_CLOSER})++\s++\p{{Ll}}",  # '"Stop!" he said'
        ]
    )
)


class Sentences:
    """A text whose `units` are spans of it, with only white space or `<br>` and the like between.

    >>> Sentences('It is 15" wide. Dr. Lee broke it :( No refund<br />avoid').units
    ['It is 15" wide.', 'Dr. Lee broke it :(', 'No refund', 'avoid']
    """

    def __init__(self, text: str) -> None:
        gaps = [found.span("gap") for found in _CANDIDATE.finditer(text) if _is_break(found)]
        first = gaps.pop(0) if gaps and gaps[0][0] == 0 and gaps[0][1] < len(text) else (0, 0)
        last = gaps.pop() if gaps and gaps[-1][0] and gaps[-1][1] == len(text) else (len(text),) * 2
        edges = itertools.chain(first, *(gap for gap in gaps if gap[0]), last)
        pieces = [text[start:end] for start, end in itertools.pairwise(edges)]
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
            pieces += [self.units[at], max(gaps, key=_width)]
        return "".join(pieces)


def _is_break(found: regex.Match) -> bool:
    """Whether the gap of this candidate is outside every sentence."""
    text, (start, end) = found.string, found.span("gap")
    if start == 0 or end == len(text) or _LINE_BREAK.search(found["gap"]):
        return True
    return bool(_ENDS.match(text, found.start())) and not _GOES_ON.match(text, found.start())


def _width(gap: str) -> tuple[int, bool]:
    return len(_LINE_BREAK.findall(gap)), bool(gap)
