"""What the rows of a study are called, and which of them belong together."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple, TypeAlias

from dam_ibp.reproduce import paper

Record: TypeAlias = Mapping[str, Any]
Rows: TypeAlias = Mapping[str, Record]

_METHODS = {
    **paper.METHODS,
    "ibp_nofold": "IBP, centred classes",
    "ibp_paper_hinge": "IBP, the paper's loss after our warm-up",
    "certified": "Worst deletions",
}
_TITLES = {
    **{
        f"{corpus}_{method}": f"{corpus.upper()}: {title}"
        for corpus in ("snli", "mnli")
        for method, title in _METHODS.items()
    },
    "paper_long_standard": "SNLI: Standard, the paper's recipe",
    "paper_long_ibp": "SNLI: IBP, the paper's recipe",
    "paper_long_phase_in": "SNLI: IBP, the paper's recipe with its phase-in",
    "paper_from_shipped_ibp": "SNLI: IBP, the paper's loss from shipped_ibp",
    "control_constant": "Control: Constant",
    "control_hypothesis_only": "Control: Hypothesis only",
    "control_mnli_hypothesis_only": "Control: Hypothesis only, MNLI",
    "control_word_count": "Control: Word count",
}


class Group(NamedTuple):
    """The rows of one recipe: one for each seed."""

    name: str
    seeds: list[Record]

    @property
    def flags(self) -> Record:
        """Those of its training. A control has none."""
        return dict(self.seeds[0].get("training", {}).get("flags", {}))

    @property
    def corpus(self) -> str:
        dataset = self.seeds[0].get("settings", {}).get("dataset")
        return "mnli" if dataset == "multi_nli" or (not dataset and "mnli" in self.name) else "snli"

    @property
    def counterpart(self) -> str:
        """The key of its method in the paper's tables, which may not have it."""
        return f"{self.corpus}_{self.flags.get('method')}"

    @property
    def follows_the_paper(self) -> bool:
        same = all(self.flags.get(name) == value for name, value in paper.RECIPE.items())
        return same and self.counterpart in paper.TABLE_1

    @property
    def title(self) -> str:
        title = _TITLES.get(self.name, f"{self.corpus.upper()}: {self.name}")
        return title if self.follows_the_paper or not self.flags else f"{title} \N{DAGGER}"

    def parts(self, *keys: str) -> list[Record]:
        """Each seed's figures under these nested keys, or none unless every seed has them."""
        found = self.seeds
        for key in keys:
            if not all(each.get(key) for each in found):
                return []
            found = [each[key] for each in found]
        return found


def groups(rows: Rows, *having: str) -> list[Group]:
    """Of the rows that have these keys, in order: SNLI, MNLI, the controls."""
    found: dict[str, Group] = {}
    for name, row in rows.items():
        if all(map(row.get, having)):
            recipe, _ = split_seed(name)
            found.setdefault(recipe, Group(recipe, [])).seeds.append(row)
    return sorted(found.values(), key=lambda group: (not group.flags, group.corpus != "snli"))


def split_seed(name: str) -> tuple[str, int]:
    """
    >>> split_seed("mnli_ibp_seed1"), split_seed("my_seeded")
    (('mnli_ibp', 1), ('my_seeded', 0))
    """
    match = re.fullmatch(r"(.+)_seed([0-9]{1,9})", name)
    return (match[1], int(match[2])) if match else (name, 0)
