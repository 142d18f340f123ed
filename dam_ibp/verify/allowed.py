"""The set of perturbations that the options allow of one example."""

from collections.abc import Callable, Mapping, Sequence

from dam_ibp.verify.encoded import Encoded
from dam_ibp.verify.on_strings import OnStrings
from dam_ibp.verify.options import Options
from dam_ibp.verify.perturbations.base import Perturbations
from dam_ibp.verify.perturbations.edits import EditedTexts, Site
from dam_ibp.verify.perturbations.reductions import Reductions
from dam_ibp.verify.perturbations.substitutions import Substitutions
from dam_ibp.verify.perturbations.truncations import Truncations
from dam_ibp.verify.perturbations.typos import PRINTABLE_ASCII, Typos

Spans = Sequence[tuple[int, int]]


def allowed(encoded: Encoded, options: Options) -> tuple[Encoded, Perturbations]:
    """Returns the example too, as its units depend on the options."""
    if options.edit == "delete":
        encoded = OnStrings(encoded, options) if options.unit == "sentence" else encoded
        return encoded, Reductions.allowed(
            encoded.protected(options.protect), options.max_deletions
        )
    encoded = OnStrings(encoded, options)
    marks = enumerate(encoded.protected(options.protect))
    protected = [encoded.spans[at] for at, stays in marks if stays]
    text = encoded.example.texts[encoded.side]
    return encoded, edited_texts(text, encoded.spans, protected, options)


def edited_texts(text: str, units: Spans, protected: Spans, options: Options) -> EditedTexts:
    """For any edit but deletion, given the spans of the text's units and of the protected ones."""
    every = _EDITS[options.edit](text, units, protected, options)
    limit = options.max_deletions or options.max_edits
    return every.sized(1, int(min(limit, every.most) if isinstance(limit, int) else every.most))


def _truncations(text: str, units: Spans, protected: Spans, options: Options) -> Truncations:
    shortest = max((end for _, end in protected), default=0)
    ends = tuple(end for _, end in reversed(units[:-1]) if end >= shortest)
    return Truncations(text=text, ends=ends, max_edits=0)


def _typos(text: str, units: Spans, protected: Spans, options: Options) -> Typos:
    alphabet = options.alphabet or "".join(dict.fromkeys(PRINTABLE_ASCII + text))
    return Typos(text=text, alphabet=alphabet, protected=tuple(protected), max_edits=0)


def _substitutions(text: str, units: Spans, protected: Spans, options: Options) -> Substitutions:
    places = tuple(
        Site(start, end, choices)
        for start, end, choices in options.substitutes.found_in(text)
        if not any(start < stop and first < end for first, stop in protected)
    )
    return Substitutions(text=text, places=places, max_edits=0)


_EDITS: Mapping[str, Callable[[str, Spans, Spans, Options], EditedTexts]] = {
    "truncate": _truncations,
    "typo": _typos,
    "substitute": _substitutions,
}
