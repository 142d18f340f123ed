"""The settings of a decomposable attention model's training, and the table of its methods."""

import dataclasses
import math
import re
from collections.abc import Collection, Mapping
from typing import ClassVar, NamedTuple, Self

from dam_ibp.data.examples import PAIR, SINGLE
from dam_ibp.files.errors import InputError
from dam_ibp.models import manifest, storage
from dam_ibp.models.training_config import TrainingConfig, setting

ACCURACY, VERIFIED, SINGLE_DELETIONS = "accuracy", "verified_accuracy", "single_deletion_accuracy"
PAPER_VERIFIED, SATURATED = "paper_verified_accuracy", "saturated"
STABLE = "stable_accuracy"
WITHOUT_EVIDENCE, WHEN_UNRELATED = "kept_without_evidence", "kept_when_unrelated"
_TEXT_TOKENS = 512


class Method(NamedTuple):
    """A value of `--method`.

    Attributes:
        figure: the validation figure that shows whether it works.
        phase_in_share: the usual length of its phase-in.
        compiles: whether XLA can compile it.
        weighted: whether it adds a term to the loss.
    """

    figure: str = SINGLE_DELETIONS
    phase_in_share: float = 0.0
    compiles: bool = True
    weighted: bool = True


# methods.py has the class of each. This module has none, so flags are checked without TensorFlow.
METHODS = {
    "standard": Method(ACCURACY, weighted=False),
    "augmentation": Method(),
    "adversarial_random": Method(),
    "adversarial_beam": Method(compiles=False),
    "entropy": Method(compiles=False),
    "ibp": Method(VERIFIED, phase_in_share=4 / 7),
    "worst_deletions": Method(),
    "stable_label": Method(STABLE, compiles=False),
    "sign_consistent": Method(VERIFIED, 0.4, weighted=False),
}

# A user's own subclass of `Objective`.
OWN_METHOD = re.compile(r"py:\w+(\.\w+)*:\w+")

# What only the last stage reads. Trials that differ in these alone share the earlier stages.
_OF_THE_LAST_STAGE = (
    *("loss_weight", "hinge", "margin", "phase_in", "phase_in_share", "attack_pairs"),
    *("width_weight", "decay_share", "sign_share", "center_classes", "phase_in_steps"),
    *("first_class_weight", "relative_hinge", "select_start"),
)


@dataclasses.dataclass(frozen=True)
class DamConfig(TrainingConfig):
    fixed: ClassVar[tuple[str, ...]] = (*TrainingConfig.fixed, "init_from")

    init_from: str | None = setting(
        None, "A model directory, or a shipped model such as 'shipped'. There is no warm-up."
    )
    units: int = setting(200, "The width of F, G and H in a new model.", minimum=1)
    first_weights: str = setting(
        "scaled",
        "A new model's random weights. parikh has a deviation of 0.01, and biases of 0.",
        choices=("scaled", "parikh"),
    )
    init_scale: float = setting(1.0, "Scales the random first weights of F, G and H.")
    dropout: float = setting(0.15, "Dropout on the projected word vectors and in F.", maximum=0.99)
    late_dropout: float = setting(0.0, "Dropout inside G, and before and inside H.", maximum=0.99)

    votes: bool = setting(
        False, "Make each logit a sum of bounded votes, one from each word. It sets --units."
    )
    vote_size: float = setting(
        1.0,
        "Multiplies each vote. If not set, it is log2 of the number of classes, and "
        "--learning_rate, --loss_weight and --vector_noise are divided by that.",
    )
    vector_noise: float = setting(
        0.0, "The length of the noise that training adds to each word vector, whose own is 1."
    )

    warmup_steps: int | None = setting(
        None, "Standard steps before --method. Else --warmup_share decides."
    )
    warmup_share: float = setting(11 / 18, "The warm-up, as a share of --steps.", maximum=1)
    sign_share: float = setting(
        0.0, "The sign-consistent stage, as a share of the steps after the warm-up.", maximum=1
    )

    first_class_weight: float = setting(
        1.0, "The weight of the first class's examples in the last stage's log-likelihood."
    )

    no_evidence_label: str | None = setting(
        None, "The class that a pair should get once --side has lost its evidence, or is unrelated."
    )
    no_evidence_weight: float = setting(0.5, "The weight of what --no_evidence_label adds.")

    method: str = setting(
        "standard", f"What to add to the log-likelihood: {', '.join(METHODS)}, or py:MODULE:CLASS."
    )
    max_deletions: int | None = setting(
        None, "How many words may go at once. Any number, if not set.", minimum=1
    )
    hinge: str = setting(
        "log_odds", "The hinge; the paper's is probability.", choices=("log_odds", "probability")
    )
    margin: float = setting(
        0.02, "How far below the nominal log-odds the hinge wants every reduction."
    )
    bound: str = setting(
        "ibp", "The bound of --method=ibp and of validation.", choices=("ibp", "tight")
    )
    fold: bool = setting(
        True, "Bound class differences; --nofold bounds each logit, as the paper does."
    )
    center_classes: bool = setting(
        False, "Keep the last layer centred on its median class, so that --nofold loses least."
    )
    phase_in: str = setting(
        "geometric", "How the box grows; the paper's is linear.", choices=("geometric", "linear")
    )
    phase_in_share: float | None = setting(
        None, "Of the last stage. Else 4/7 for ibp, 0.4 for sign_consistent, or 0.", maximum=1
    )
    attack_pairs: int | None = setting(
        None, "Pairs of each batch to search for reductions. All, if not set.", minimum=1
    )
    width_weight: float = setting(
        0.0, "For worst_deletions: what a loose bound costs, beside the hinge."
    )
    relative_hinge: bool = setting(
        False, "For worst_deletions: measure a rise against its class's mean confidence."
    )
    select_by: str = setting(
        "",
        "The validation figure that chooses the model. If not set, the one that --method trains "
        "for. Accuracy breaks ties.",
        choices=(ACCURACY, VERIFIED, SINGLE_DELETIONS, PAPER_VERIFIED, STABLE),
    )

    def __post_init__(self) -> None:
        if not self.select_by:
            object.__setattr__(self, "select_by", self.traits.figure)
        super().__post_init__()
        if self.method not in METHODS and not OWN_METHOD.fullmatch(str(self.method)):
            choices = f"{', '.join(METHODS)}, or py:MODULE:CLASS"
            raise InputError(f"--method must be one of {choices}, not {self.method!r}.")

    @property
    def traits(self) -> Method:
        return METHODS.get(self.method, Method())

    def for_data(self, inputs: tuple[str, ...], classes: int, given: Collection[str]) -> Self:
        config = self
        # Single texts are often documents. A network that was trained on their starts alone would
        # meet far larger sums when it reads them whole.
        if inputs == SINGLE and "max_tokens" not in given:
            config = dataclasses.replace(config, max_tokens=_TEXT_TOKENS)
        # A class must lead by log(classes) to outweigh all its rivals. Larger votes need smaller
        # steps, and with many classes fewer texts can be stable, or can spare a word to noise.
        if self.votes and "vote_size" not in given and (size := math.log2(classes)) > 1:
            config = dataclasses.replace(
                config,
                vote_size=size,
                learning_rate=self.learning_rate / size,
                loss_weight=self.loss_weight / size,
                vector_noise=self.vector_noise / size,
            )
        return config

    def check(self, inputs: tuple[str, ...]) -> None:
        super().check(inputs)
        if self.jit_compile and not self.traits.compiles:
            raise InputError(f"XLA cannot compile the beam search of --method={self.method}.")
        if self.center_classes and (self.sign_share or self.method == "sign_consistent"):
            raise InputError("--center_classes has nothing to gain in a sign-consistent network.")
        if self.votes and (self.init_from or self.sign_share or self.center_classes):
            raise InputError(
                "--votes fixes most weights of a new model: drop --init_from, --sign_share and "
                "--center_classes."
            )
        if self.no_evidence_label and inputs != PAIR:
            raise InputError("--no_evidence_label needs pairs, and these are single texts.")
        if self.init_from:
            manifest.read(storage.locate(self.init_from))

    def check_sweep(self) -> None:
        if not self.traits.weighted:
            raise InputError(f"--method={self.method} has no loss weight to sweep.")

    def stages(self, examples: int) -> Mapping[str, Self]:
        """A warm-up, a sign-consistent stage and the method's own; the first two may be missing.

        A warm-up is an ordinary standard run. So training from it in a second command, with
        `init_from`, gives the same model as one command does.
        """
        steps = self.total_steps(examples)
        warmup = self._warmup(steps)
        signs = min(round((steps - warmup) * self.sign_share), steps - warmup - 1)
        stages = {}
        usual = {name: getattr(DamConfig, name) for name in _OF_THE_LAST_STAGE}
        for folder, method, length in (
            ("warmup", "standard", warmup),
            ("signs", "sign_consistent", signs),
        ):
            if length:
                stage = dataclasses.replace(self, **usual, method=method, select_by=ACCURACY)
                stages[folder] = stage._lasting(length)
        return {**stages, "": self._lasting(steps - warmup - signs)}

    def _warmup(self, steps: int) -> int:
        if self.init_from or self.method == "standard":
            return 0
        if self.warmup_steps is None:
            return min(round(steps * self.warmup_share), steps - 1)
        if self.warmup_steps >= steps:
            raise InputError(
                f"--warmup_steps={self.warmup_steps} leaves none of the {steps} steps to train."
            )
        return self.warmup_steps

    def _lasting(self, steps: int) -> Self:
        phase_in, share = self.phase_in_steps, self.phase_in_share
        if phase_in is None:
            usual = self.traits.phase_in_share
            phase_in = round(steps * (usual if share is None else share))
        return dataclasses.replace(self, steps=steps, warmup_steps=0, phase_in_steps=phase_in)

    @property
    def title(self) -> str:
        return self.method

    @property
    def shown_figures(self) -> tuple[str, ...]:
        beside = (SATURATED, VERIFIED) if self.select_by == PAPER_VERIFIED else ()
        survival = (WITHOUT_EVIDENCE, WHEN_UNRELATED) if self.no_evidence_label else ()
        names = (ACCURACY, self.traits.figure, self.select_by, *beside, *survival)
        return tuple(dict.fromkeys(names))
