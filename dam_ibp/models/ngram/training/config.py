"""The settings of `train.py --kind=ngram`."""

import dataclasses
from collections.abc import Collection
from typing import ClassVar, NamedTuple, Self

from dam_ibp.data.examples import SINGLE
from dam_ibp.files.errors import InputError
from dam_ibp.models.training_config import TrainingConfig, setting
from dam_ibp.verify.options import EDITS, MAX_TYPOS

_FIGURES = ("accuracy", "robust_accuracy")
# The flags of all kinds that mean nothing here.
_UNUSED = ("embeddings", "jit_compile", "strategy", "clip_norm")


class Threat(NamedTuple):
    """An edit, and how many there may be at once. None stands for any number."""

    edit: str
    most: int | None


@dataclasses.dataclass(frozen=True)
class NgramConfig(TrainingConfig):
    fixed: ClassVar[tuple[str, ...]] = (
        "max_tokens",
        "robust_to",
        "min_count",
        "min_pair_count",
        "substitutes",
    )
    needs_vectors: ClassVar[bool] = False
    any_length: ClassVar[bool] = True

    robust_to: str = setting(
        "typo:1,delete:1",
        "The edits to train against, each as EDIT:NUMBER or EDIT:all, or else 'none'.",
    )
    substitutes: str | None = setting(
        None, "The table for --robust_to=substitute:N, with the columns word and replacement."
    )
    min_count: int = setting(
        2, "How often a word or a run of letters must occur to get a weight.", minimum=1
    )
    min_pair_count: int = setting(2, "The same for a pair of words. With 0, no pair gets one.")
    word_dropout: float = setting(
        0.2, "The share of a text's words that each step leaves out.", maximum=0.9
    )

    max_tokens: int = setting(1000, "Training cuts texts to so many words.", minimum=1)
    learning_rate: float = setting(
        0.1, "Adagrad's rate. It is scaled up for many classes, and down for long texts."
    )
    clip_norm: float = setting(0.0, "Not for this kind, as Adagrad limits its own steps.")
    loss_weight: float = setting(
        5.0, "The weight of the worst edits, where the text's own is 1. Two classes get 2."
    )
    select_by: str = setting(
        "robust_accuracy", "The validation figure that chooses the model.", choices=_FIGURES
    )

    def __post_init__(self) -> None:
        super().__post_init__()
        for name in _UNUSED:
            if getattr(self, name) != getattr(NgramConfig, name):
                raise InputError(f"--{name} is not a setting of --kind=ngram.")
        if any(each.edit == "substitute" for each in self.threats) != bool(self.substitutes):
            raise InputError(
                "--substitutes=FILE and --robust_to=substitute:NUMBER (or substitute:all) need "
                "each other."
            )

    @property
    def threats(self) -> list[Threat]:
        return [] if self.robust_to == "none" else list(map(_threat, self.robust_to.split(",")))

    @property
    def words_alone(self) -> bool:
        """Runs of letters outlast a typo, but only give a substitute more to play on."""
        return {threat.edit for threat in self.threats} == {"substitute"}

    def for_data(self, inputs: tuple[str, ...], classes: int, given: Collection[str]) -> Self:
        # Against a single rival, a greater weight costs accuracy and gains hardly any proofs.
        if classes == 2 and "loss_weight" not in given:
            return dataclasses.replace(self, loss_weight=2.0)
        return self

    def check(self, inputs: tuple[str, ...]) -> None:
        if inputs != SINGLE:
            raise InputError(
                "--kind=ngram reads single texts, and these are pairs. Use flags/finetune.cfg."
            )
        super().check(inputs)

    def check_sweep(self) -> None:
        if not self.threats:
            raise InputError("--robust_to=none has no loss weight to sweep.")


def _threat(written: str) -> Threat:
    edit, _, most = (part.strip() for part in written.partition(":"))
    if edit not in EDITS:
        raise InputError(
            f"--robust_to must be none, or list some of {', '.join(EDITS)}, as in "
            f"typo:1,delete:2. Received: {written!r}."
        )
    if most == "all" and edit in ("substitute", "truncate"):
        return Threat(edit, None)
    if not (most.isdecimal() and 1 <= int(most) <= MAX_TYPOS):
        more = ", or all" if edit in ("substitute", "truncate") else ""
        raise InputError(
            f"--robust_to needs a number from 1 to {MAX_TYPOS}{more} after {edit}, as in {edit}:1. "
            f"Received: {written!r}."
        )
    return Threat(edit, int(most))
