"""When integer labels can be taken as they stand. Data sets do not agree on what they mean."""

import collections
from collections.abc import Sequence

from dam_ibp.data.label_names import NLI_LABELS, classes_of, denied, label_key, listed

_THREE_SENTIMENTS = ("negative", "neutral", "positive")
_CONVENTIONS = {
    NLI_LABELS,
    ("entailment", "notentailment"),
    ("entailment", "non-entailment"),
    ("negative", "positive"),
    _THREE_SENTIMENTS,
    ("neg", "pos"),
    ("no", "yes"),
    ("false", "true"),
    ("ham", "spam"),
}
# SNLI marks 1% to 2% of its pairs with -1, for "no label".
_RARE_SHARE = 0.05


def minus_one_problem(counts: collections.Counter[str]) -> str | None:
    """Objects to -1 as "no label" where it may well be a class. `counts` is by `label_key`."""
    others = {key for key in counts if key.isdecimal()}
    is_common = counts["-1"] > _RARE_SHARE * counts.total()
    # Beside 0, 1 and 2, as SNLI has it, a single -1 says nothing of a small file.
    is_lone = counts["-1"] == 1 and others == {"0", "1", "2"}
    if not counts["-1"] or not others or (others != {"1"} and (is_lone or not is_common)):
        return None
    names = ",".join(f"{key}:CLASS" for key in ["-1", *sorted(others)][:5])
    return (
        f"{counts['-1']:,} of its {counts.total():,} labels are -1, which may be a class or mean "
        f"no label. Give --rename_labels={names} to name the classes, or --rename_labels=-1:- "
        "for no label."
    )


def order_problem(positions: set[int], labels: Sequence[str]) -> str | None:
    """Objects to taking `positions` in `labels`, whose order the user did not give."""
    keys = tuple(map(label_key, labels))
    is_nli = set(keys) == set(NLI_LABELS)
    if positions == {0, 1} and (is_nli or keys == _THREE_SENTIMENTS):
        two = "entailment,not_entailment" if is_nli else "negative,positive"
        return (
            "its labels are 0 and 1, and the classes are three. Say which two they are, as in "
            f"--labels={two}, or give all three in order."
        )
    is_unnamed = keys == tuple(f"label{number}" for number in range(len(keys)))
    is_absent_then_present = len(keys) == 2 and denied(keys[0]) == keys[1]
    if keys in _CONVENTIONS or is_unnamed:
        return None
    if is_absent_then_present and not classes_of(NLI_LABELS[0], labels):
        return None
    usual = f" SNLI and MultiNLI have --labels={','.join(NLI_LABELS)}." * is_nli
    own = listed(labels, 20).replace(", ", ",")
    return (
        "its labels are integers, and nothing says which class is which. Give their order, from "
        f"0.{usual} If the file numbers them as the model does, that is --labels={own}."
    )
