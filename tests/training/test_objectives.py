import numpy as np
import pytest
import tensorflow as tf

from dam_ibp.models.dam import bounds
from dam_ibp.models.dam.batching import EncodedPairs, batch_signature
from dam_ibp.training.config import METHODS, TrainingConfig
from dam_ibp.training.objectives import OBJECTIVES
from dam_ibp.training.trainer import Trainer
from tests import reference, toy

PAIRS = [
    ("the red dog runs", "a dog"),
    ("a a a", "a"),
    ("dog", "cat sleeps"),
    ("a man , outside .", "man"),
]


def setting(pairs=PAIRS, **changes):
    """The gold label is the prediction, so that the reference follows the same class."""
    classifier = toy.classifier(1)
    plain = reference.Reference(classifier)
    rows = [(p.split(), h.split(), plain.logits(p.split(), h.split()).argmax()) for p, h in pairs]
    batch = EncodedPairs(rows, classifier.vectors).batch(np.arange(len(pairs)))
    return Trainer(classifier.network, TrainingConfig(steps=100, **changes)), batch, plain


def penalty(trainer, batch, progress=1.0):
    alignment = trainer.network.align(batch, trainer.settings.side)
    return float(
        trainer.objective(alignment, tf.constant(batch["label"]), tf.constant(progress)).penalty
    )


def hinges(plain, **rules):
    """Each pair's hinges, the worst first."""
    truths = [plain.confidences(p.split(), h.split(), **rules) for p, h in PAIRS]
    return [
        sorted((np.log1p(5 * max(v - nominal + 0.02, 0)) for v in reduced.values()), reverse=True)
        or [0]
        for nominal, reduced in truths
    ]


def test_every_method_has_its_class():
    assert tuple(OBJECTIVES) == METHODS


VARIANTS = [
    *({"method": method} for method in METHODS),
    {
        "method": "ibp",
        "hinge": "probability",
        "phase_in": "linear",
        "fold": False,
        "phase_in_steps": 20,
        "max_tokens": 4,
    },
    {
        "method": "ibp",
        "bound": "tight",
        "side": "hypothesis",
        "max_deletions": 1,
        "phase_in_steps": 5,
    },
    {"method": "adversarial_beam", "attack_pairs": 2, "max_deletions": 2},
]


@pytest.mark.parametrize(
    "changes", VARIANTS, ids=lambda changes: " ".join(map(str, changes.values()))
)
def test_steps_lower_the_loss_with_finite_gradients(changes):
    """The batch has a zero-width box, "a a a", and a premise with no reduction."""
    trainer, batch, _ = setting(learning_rate=0.01, **changes)
    step = tf.function(trainer.train_step, input_signature=[batch_signature(12)], autograph=False)
    losses = []
    for _ in range(60):
        trainer.reset_metrics()
        losses.append(float(step(batch)["loss"]))
    assert all(np.isfinite(weights).all() for weights in trainer.network.get_weights())
    assert np.mean(losses[-10:]) < losses[0]


@pytest.mark.parametrize("method", METHODS[1:])
def test_a_pair_with_no_reduction_adds_nothing(method):
    assert penalty(*setting([("dog", "a cat")], method=method)[:2]) == 0


@pytest.mark.parametrize("method", ["adversarial_random", "adversarial_beam"])
def test_attacks_pay_for_the_worst_reduction(method):
    trainer, batch, plain = setting(method=method)
    assert penalty(trainer, batch) == pytest.approx(
        np.mean([h[0] for h in hinges(plain)]), abs=1e-4
    )


def test_the_ibp_hinge_is_above_every_reductions_and_grows_to_the_verifiers():
    trainer, batch, plain = setting(method="ibp")
    assert penalty(trainer, batch, 0.0) < penalty(trainer, batch, 0.8) < penalty(trainer, batch)
    assert penalty(trainer, batch) >= np.mean([h[0] for h in hinges(plain)]) > 0
    network = trainer.network
    features = network.features(bounds.box(network, network.align(batch, "premise"), "premise"))
    upper = bounds.upper_confidence(network, features, batch["label"]).numpy()[:, 0]
    nominal = [plain.confidences(p.split(), h.split())[0] for p, h in PAIRS]
    costs = np.log1p(5 * np.maximum(upper - nominal + 0.02, 0)) * [1, 1, 0, 1]
    assert penalty(trainer, batch) == pytest.approx(costs.mean(), abs=1e-4)


def test_worst_deletions_are_single_and_only_correct_pairs_pay():
    trainer, batch, plain = setting(method="worst_deletions")
    wanted = np.mean([np.mean(h[:2]) for h in hinges(plain, max_deletions=1)])
    assert penalty(trainer, batch) == pytest.approx(wanted, abs=1e-4) and wanted > 0
    assert penalty(trainer, {**batch, "label": (batch["label"] + 1) % 3}) == 0


def test_lengths_scale_with_the_steps():
    warmup, main = TrainingConfig(method="ibp", steps=18_000).stages(0)
    assert (warmup.method, warmup.steps, main.steps, main.phase_in_steps) == (
        "standard",
        11_000,
        7000,
        4000,
    )
    warmup, main = TrainingConfig(method="ibp", epochs=7, init_from="shipped").stages(12_800)
    assert (warmup, main.steps, main.phase_in_steps) == (None, 700, 400)
    assert TrainingConfig(method="ibp", steps=1).stages(0)[1].steps == 1
