"""Each objective against values from the plain reference, on literally shortened text."""

import keras
import numpy as np
import pytest
import tensorflow as tf
from scipy.special import expit, log_softmax

from dam_ibp.data.examples import Example
from dam_ibp.models.dam.batching import batch_signature
from dam_ibp.models.dam.training import ibp
from dam_ibp.models.dam.training.config import METHODS, DamConfig
from dam_ibp.models.dam.training.trainable import encode, objective
from dam_ibp.models.dam.training.validation import Validator
from dam_ibp.models.trainable import StepState
from tests import reference, toy
from tests.training import plain_bounds

# "a a a" has a box of no width, and "dog" has no reduction.
PAIRS = [
    ("the red dog runs", "a dog"),
    ("a a a", "a"),
    ("dog", "cat sleeps"),
    ("a man , outside .", "man"),
]
WEIGHTED = [name for name, method in METHODS.items() if method.weighted]


class Setting:
    """The gold label is the prediction, so that the reference follows the same class."""

    def __init__(self, classifier, pairs=PAIRS):
        self.network, self.plain, self.pairs = (
            classifier.network,
            reference.Reference(classifier),
            pairs,
        )
        self.logits = [self.plain.logits(p.split(), h.split()) for p, h in pairs]
        examples = [
            Example(pair, toy.LABELS[z.argmax()])
            for pair, z in zip(pairs, self.logits, strict=True)
        ]
        self.encoded = encode(examples, toy.LABELS, classifier.vectors)
        self.batch = self.encoded.batch(np.arange(len(pairs)))

    def objective(self, progress=1.0, **settings):
        state = StepState(tf.Variable(progress).read_value, keras.random.SeedGenerator(0))
        return objective(self.network, DamConfig(**settings), state, labels=toy.LABELS)

    def penalty(self, progress=1.0, **settings):
        return float(self.objective(progress, **settings)(self.batch)["penalty"])

    def rises(self, **rules):
        """For each pair, how far each reduction raises the confidence, by what it deletes."""
        truths = [self.plain.confidences(p.split(), h.split(), **rules) for p, h in self.pairs]
        return [{gone: v - nominal for gone, v in each.items()} for nominal, each in truths]

    def mean_over_bounds(self, cost, box, fold=True):
        """Of `cost(upper, nominal)`, where a pair with no reduction adds 0."""
        total = 0
        for texts, logits in zip(self.pairs, self.logits, strict=True):
            pair, label = plain_bounds.Pair(self.plain, *texts), logits.argmax()
            if pair.words > 1:
                upper = pair.upper_confidence(box(pair), label, fold)
                total += cost(upper, reference.log_odds(logits, label))
        return total / len(self.pairs)


def hinge(reduced, nominal=0.0, margin=0.02):
    return np.log1p(5 * max(reduced - nominal + margin, 0))


def paper_hinge(reduced, nominal):
    return max(expit(reduced) - expit(nominal), 0)


def worst(rises, count=1):
    """The mean hinge on each pair's worst reductions."""
    ranked = [sorted(map(hinge, each.values()), reverse=True) or [0] for each in rises]
    return np.mean([np.mean(each[:count]) for each in ranked])


def near(value):
    assert abs(value) > 1e-3, "a penalty of 0 would pass"
    return pytest.approx(value, rel=1e-3)


@pytest.fixture(scope="module")
def classifier():
    """Its last layer is scaled down, or every probability would be 0 or 1."""
    made = toy.classifier(1)
    made.network.classify.set_weights([w / 8 for w in made.network.classify.get_weights()])
    return made


@pytest.fixture(scope="module")
def setting(classifier):
    return Setting(classifier)


def test_the_loss_is_the_log_likelihood_plus_the_weighted_penalty(setting):
    nll = -np.mean([log_softmax(logits).max() for logits in setting.logits])
    assert float(setting.objective()(setting.batch)["loss"]) == near(nll)
    found = setting.objective(method="ibp", loss_weight=7.0)(setting.batch)
    assert float(found["loss"]) == near(nll + 7 * float(found["penalty"]))


def test_the_first_class_may_weigh_more(setting):
    labels = np.array([0, 1, 2, 0], "int32")
    each = [
        -log_softmax(logits)[label] for logits, label in zip(setting.logits, labels, strict=True)
    ]
    found = setting.objective(first_class_weight=3)({**setting.batch, "label": labels})
    assert float(found["loss"]) == near(np.mean(np.multiply(each, [3, 1, 1, 3])))


def test_a_pair_with_no_reduction_has_no_say_in_the_choice_of_weights(classifier, eager):
    mixed = Setting(classifier, [PAIRS[0], PAIRS[2]])
    validate = Validator(mixed.network.architecture, DamConfig(method="ibp"), mixed.encoded)
    found = validate(mixed.network.get_weights())
    assert (found["accuracy"], found["verified_accuracy"]) == (1, 0)


@pytest.mark.parametrize(
    ("method", "pairs", "share"),
    [("ibp", None, 0.5), ("worst_deletions", None, 0.5), ("worst_deletions", 2, 1)],
)
def test_a_teachers_edits_pay_no_penalty_and_are_attacked_last(classifier, method, pairs, share):
    settings = {"method": method, "attack_pairs": pairs, "margin": 1.0}
    given = Setting(classifier, [PAIRS[0], PAIRS[3]])
    mixed = Setting(classifier, [PAIRS[1], PAIRS[0], ("red cat sleeps", "dog"), PAIRS[3]])
    mixed.batch["edited"] = np.array([True, False, True, False])
    assert mixed.penalty(**settings) == near(share * given.penalty(**settings))


def test_augmentation_pays_for_the_reduction_that_it_draws(setting):
    alignment = setting.network.align(setting.batch, "premise")
    keep = setting.objective(method="augmentation").sample(alignment, 1).numpy()[:, 0]
    drawn = [tuple(np.flatnonzero(gone[1:])) for gone in alignment.mask.numpy() & ~keep]
    costs = [
        hinge(rises[gone], margin=9) if rises else 0
        for rises, gone in zip(setting.rises(), drawn, strict=True)
    ]
    assert setting.penalty(method="augmentation", margin=9.0) == near(np.mean(costs))


@pytest.mark.parametrize("method", ["adversarial_random", "adversarial_beam"])
def test_attacks_pay_for_the_worst_reduction(setting, method):
    assert setting.penalty(method=method) == near(worst(setting.rises()))


def test_attack_pairs_are_spread_over_the_batch_and_a_phase_in_ramps_them(setting):
    found = setting.penalty(0.25, method="adversarial_random", attack_pairs=2, max_deletions=2)
    assert found == near(0.25 * worst(setting.rises(max_deletions=2)[::2]))


def test_entropy_is_that_of_the_shortest_reduction_that_keeps_the_label(classifier):
    """With three words, a beam of 3 misses nothing."""
    short = Setting(classifier, [("red dog runs", "a dog"), ("man not outside", "cat"), PAIRS[2]])
    total = 0
    for (premise, hypothesis), full, rises in zip(short.pairs, short.logits, short.rises()):  # noqa: B905
        for depth in (2, 1) if rises else ():
            gone = max((each for each in rises if len(each) == depth), key=rises.get)
            logits = short.plain.logits(list(np.delete(premise.split(), gone)), hypothesis.split())
            if depth == 1 or logits.argmax() == full.argmax():
                total += np.exp(log_softmax(logits)) @ log_softmax(logits)
                break
    assert short.penalty(method="entropy") == near(total / 3)


def test_entropy_takes_no_arg_max_of_integers_which_a_gpu_lacks(setting):
    traced = tf.function(setting.objective(method="entropy").__call__, autograph=False)
    graph = traced.get_concrete_function(batch_signature(12)).graph.as_graph_def()
    nodes = [*graph.node, *(node for each in graph.library.function for node in each.node_def)]
    assert {tf.as_dtype(n.attr["T"].type) for n in nodes if n.op == "ArgMax"} == {tf.float32}


def test_worst_deletions_are_single_and_only_correct_pairs_pay(setting):
    exact = worst(setting.rises(max_deletions=1), count=2)
    assert setting.penalty(method="worst_deletions") == near(exact)
    wrong = {**setting.batch, "label": (setting.batch["label"] + 1) % 3}
    assert float(setting.objective(method="worst_deletions")(wrong)["penalty"]) == 0


def test_width_weight_charges_the_tight_bounds_excess(setting):
    excess = setting.mean_over_bounds(
        lambda upper, nominal: np.log1p(max(upper - nominal, 0)), plain_bounds.Pair.tight_box
    )
    exact = worst(setting.rises(max_deletions=1), count=2)
    found = setting.penalty(0.5, method="worst_deletions", width_weight=3.0)
    assert found == near(0.5 * (exact + 3 * excess)) and excess > 0.1


def test_a_relative_hinge_measures_a_rise_in_its_classs_mean_confidence(setting):
    labels = np.argmax(setting.logits, 1)
    sizes = np.maximum(0, list(map(reference.log_odds, setting.logits, labels)))
    units = [np.mean([*sizes[labels == label], 1.5]) for label in labels]
    rises = [
        {gone: rise / unit for gone, rise in each.items()}
        for each, unit in zip(setting.rises(max_deletions=1), units, strict=True)
    ]
    found = setting.penalty(method="worst_deletions", relative_hinge=True)
    assert found == near(worst(rises, count=2)) != setting.penalty(method="worst_deletions")


@pytest.mark.parametrize("progress", [0.5, 0.9, 1.0])
def test_the_geometric_phase_in(setting, progress):
    wanted = setting.mean_over_bounds(hinge, lambda pair: pair.geometric_box(progress))
    assert setting.penalty(progress, method="ibp") == near(wanted)
    assert progress < 1 or wanted > worst(setting.rises())


@pytest.mark.parametrize(("progress", "most"), [(0.2, 1), (0.3, 2), (1.0, 5)])
def test_the_papers_phase_in_grows_beta_v2_and_the_deletions(setting, progress, most):
    paper = {"method": "ibp", "phase_in": "linear", "fold": False, "max_tokens": 5}
    for name, cost in (("probability", paper_hinge), ("log_odds", hinge)):
        wanted = setting.mean_over_bounds(cost, lambda p: p.paper_box(most, progress), fold=False)
        assert setting.penalty(progress, hinge=name, **paper) == near(wanted)


def test_in_a_sign_consistent_network_only_the_first_class_pays():
    own = Setting(toy.classifier(1))

    def penalty(label, **settings):
        batch = {**own.batch, "label": np.full(len(PAIRS), label, "int32")}
        return float(own.objective(method="ibp", **settings)(batch)["penalty"])

    assert penalty(0, sign_share=0.5) == near(penalty(0))
    assert penalty(1, sign_share=0.5) == 0 < penalty(1)


def test_the_papers_hinge_has_a_gradient_as_its_phase_in_starts(monkeypatch):
    """This network's whole box is so wide that the hinge on it has none, as a trained one's is."""
    wide = Setting(toy.classifier(3, scale=2.0), [PAIRS[0], PAIRS[3]])
    wide.network.classify.set_weights([w / 50 for w in wide.network.classify.get_weights()])

    def slope(progress):
        settings = {"method": "ibp", "phase_in": "linear", "hinge": "probability", "fold": False}
        paper = wide.objective(progress, **settings)
        bounds = []
        monkeypatch.setattr(ibp, "ibp_loss", lambda upper, *_: bounds.append(upper) or upper)
        with tf.GradientTape() as tape:
            paper(wide.batch)
            probability = tf.sigmoid(bounds[0])
        return float(tf.norm(tape.gradient(probability, wide.network.compare_second.kernel)))

    assert slope(0.001) > 1e-3 and slope(1.0) < 1e-6


@pytest.mark.parametrize("method", WEIGHTED)
def test_a_pair_with_no_reduction_adds_nothing(classifier, method):
    assert Setting(classifier, [("dog", "a cat")]).penalty(method=method) == 0


VARIANTS = [
    *({"method": method} for method in WEIGHTED if method != "worst_deletions"),
    {"method": "worst_deletions", "width_weight": 1.0, "attack_pairs": 2, "max_deletions": 2},
    {"method": "ibp", "hinge": "probability", "phase_in": "linear", "progress": 0.01},
    {"method": "ibp", "bound": "tight", "side": "hypothesis", "max_deletions": 1},
]


@pytest.mark.parametrize("settings", VARIANTS, ids=lambda each: " ".join(map(str, each.values())))
def test_a_step_down_the_gradient_lowers_the_penalty(setting, settings):
    """In a graph, with shapes that are not known, as in training."""
    loss = setting.objective(margin=9.0, **settings)
    variables, first = setting.network.trainable_variables, setting.network.get_weights()

    @tf.function(input_signature=[batch_signature(12)], autograph=False)
    def descent(batch):
        loss.state.seed.state.assign([0, 0])
        with tf.GradientTape() as tape:
            penalty = loss(batch)["penalty"]
        return penalty, list(map(tf.convert_to_tensor, tape.gradient(penalty, variables)))

    before, gradients = descent(setting.batch)
    norm = float(tf.linalg.global_norm(gradients))
    setting.network.set_weights(
        [w - 1e-3 * g.numpy() / norm for w, g in zip(first, gradients, strict=True)]
    )
    after, _ = descent(setting.batch)
    setting.network.set_weights(first)
    assert float(before - after) == pytest.approx(1e-3 * norm, rel=0.2) and norm > 0.01


@pytest.mark.parametrize(
    "settings",
    [
        # test_run.py compiles ibp's usual form, and sign_consistent adds only constraints.
        *({"method": name} for name in WEIGHTED if METHODS[name].compiles and name != "ibp"),
        {"method": "standard", "no_evidence_label": "neutral"},
        {"method": "ibp", "phase_in": "linear", "progress": 0.01},
        {"method": "ibp", "phase_in": "linear", "progress": 0.03, "max_deletions": None},
    ],
    ids=lambda each: " ".join(map(str, each.values())),
)
def test_xla_compiles_every_method_that_claims_so_to_the_same_gradient(settings):
    """All deletions of a premise are alike here, as XLA draws other random numbers."""
    own = Setting(toy.classifier(1), [("dog dog", "a cat"), ("man man", "red")])
    settings = {"margin": 9.0, "width_weight": 1.0, "max_deletions": 1, **settings}
    losses = [own.objective(**settings, jit_compile=jit) for jit in (False, True)]

    def gradient(loss, batch):
        with tf.GradientTape() as tape:
            value = loss(batch)["loss"]
        return tape.gradient(value, own.network.compare_first["premise"].kernel)

    batch = tf.nest.map_structure(tf.constant, own.batch)
    compiled = tf.function(gradient, autograph=False, jit_compile=True)(losses[1], batch)
    np.testing.assert_allclose(compiled, gradient(losses[0], batch), rtol=1e-2, atol=1e-3)
