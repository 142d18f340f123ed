"""A user's own Keras model, held to brute force on literally shortened strings."""

import itertools
import re

import keras
import numpy as np
import pytest
from keras import ops
from scipy.special import logsumexp

from dam_ibp import IBPModel, InputError, layers
from dam_ibp.api import Model
from dam_ibp.models.keras_model.classifier import classifier
from tests import toy

WORDS = ["<masked>", "good", "bad", "not", "very", "film", ",", "long"]
LABELS = ("no", "yes", "maybe")


def encode(word):
    return WORDS.index(word)


def random_model(seed):
    """Pools in each way, with a limit, protected words and NULL that no question shares."""
    keras.utils.set_random_seed(seed)
    ids = keras.Input((None,), dtype="int32")
    words = keras.layers.Embedding(len(WORDS), 3, keras.initializers.RandomNormal(stddev=1))(ids)
    rules = {"mask": ops.not_equal(ids, 0)}
    if seed % 2:
        rules |= {"protected": ops.equal(ids, 3), "max_deletions": 1}
    null = seed == 3
    if seed % 3 == 0:
        box = layers.DeletionMax(null)(words, **rules)
    elif seed % 3 == 1:
        scores = ops.swapaxes(keras.layers.Dense(1)(words), 1, 2)
        attended = layers.DeletionAttention(null)(scores, words, **rules)
        box = layers.Interval(*(end[:, 0] for end in attended))
    else:
        own = keras.layers.TimeDistributed(keras.layers.Lambda(ops.sin))(words)
        box = layers.DeletionSum(null)(words + own, **rules)
    amount = layers.DeletionSum(null)(keras.layers.Dense(1, "softplus")(words), **rules)
    lean = layers.IntervalDense(3, "tanh", bias_initializer="random_uniform")(box * 0.5) + 1.5
    return IBPModel(ids, layers.IntervalDense(3)(lean * amount))


def brute_force(model, texts):
    """The model's own logits on every string that keeps some of each text's words."""
    strings = {
        " ".join(kept)
        for text in texts
        for size in range(1, len(text.split()) + 1)
        for kept in itertools.combinations(text.split(), size)
    }
    logits = {}
    for _, group in itertools.groupby(sorted(strings, key=spaces), spaces):
        group = list(group)
        ids = np.array([list(map(encode, text.split())) for text in group])
        logits.update(zip(group, model(ids).nominal.numpy().astype(float), strict=True))
    return logits


def spaces(text):
    return text.count(" ")


def log_odds(logits, target):
    return logits[target] - logsumexp(np.delete(logits, target))


def reductions(words, max_deletions=None, protect=()):
    free = [at for at, word in enumerate(words) if word not in protect]
    for size in range(1, min(len(words) - 1, max_deletions or len(words)) + 1):
        for gone in itertools.combinations(free, size):
            yield " ".join(np.delete(words, gone))


@pytest.mark.parametrize("seed", range(4))
def test_random_models_agree_with_brute_force(seed):
    model, random = random_model(seed), np.random.default_rng(seed)
    shares = np.array([1, 4, 4, 4, 4, 4, 4, 4]) / 29
    texts = [" ".join(random.choice(WORDS, size, p=shares)) for size in [1, 2, 3, 5, 6, 7, 8, 9]]
    own, logits = Model(classifier(model, encode, LABELS)), brute_force(model, texts)
    seen = set()
    for rules, asked in itertools.product(
        [{}, {"max_deletions": 2, "protect": ["not"]}], ["confidence", "label"]
    ):
        for text, result in zip(texts, own.verify(texts, property=asked, **rules), strict=True):
            target = logits[text].argmax()
            assert result.prediction == LABELS[target]

            def excess(string, asked=asked, target=target, text=text):
                if asked == "label":
                    return np.delete(logits[string], target).max() - logits[string][target]
                return log_odds(logits[string], target) - log_odds(logits[text], target)

            allowed = list(reductions(text.split(), **rules))
            worst = max(map(excess, allowed), default=-1)
            seen.add((asked, result.verdict))
            if result.verdict == "violated":
                assert result.witness.text in allowed and excess(result.witness.text) > 0
                assert result.witness.text == " ".join(
                    np.delete(text.split(), result.witness.deleted)
                )
            else:
                assert worst < 0 if result.verdict == "proved" else abs(worst) < 1e-3, result
    assert {("confidence", "proved"), ("confidence", "violated"), ("label", "proved")} <= seen

    for text, result in zip(texts[:5], own.verify(texts[:5], explain=True), strict=True):
        words, kept = text.split(), set(result.explanation.kept)
        assert result.explanation.sufficient
        for size in range(1, len(words)):
            for places in itertools.combinations(range(len(words)), size):
                if kept <= set(places):
                    shorter = " ".join(words[at] for at in places)
                    assert logits[shorter].argmax() == logits[text].argmax()


def scored(scores, dtype="float32"):
    """A model whose confidence in "yes" is the sum of its words' scores."""
    values = keras.Input((None, 1), dtype=dtype)
    mask = ops.ones_like(values[..., 0])
    box = layers.DeletionSum(dtype=dtype)(values, mask)
    model = IBPModel(values, layers.IntervalConcatenate(dtype=dtype)([box * 0, box]))
    return model, lambda word: [scores[word]]


SCORES = {"good": 2.0, "very": 1.0, "bad": -1.0, ",": -0.5, "huge": 2.0**23, "tiny": 0.25}
SCORES |= {"good.": 2.0, "Bad.": -1.0}


def test_a_long_text_is_never_cut(eager):
    own = Model(classifier(*scored(SCORES), LABELS[:2]))
    proved, violated = own.verify(["good " * 200, "good " * 200 + "bad"])
    assert (proved.verdict, proved.reason, proved.confidence) == ("proved", "bound", 400)
    assert (violated.witness.deleted, violated.witness.confidence) == ([200], 400)
    [sentences] = own.verify(["very good. Bad."], unit="sentence")
    assert sentences.witness.text.strip() == "very good."


def test_a_proof_is_about_the_models_own_precision(eager):
    [single] = Model(classifier(*scored(SCORES), LABELS[:2])).verify(["huge tiny"])
    assert (single.verdict, single.reason) == ("undecided", "numerical")
    [double] = Model(classifier(*scored(SCORES, "float64"), LABELS[:2])).verify(["huge tiny"])
    assert double.verdict == "proved"


def test_a_witness_is_the_users_own_string_and_splits_into_the_kept_words(eager):
    def split(text):
        return re.findall(r"\w+|\S", text.lower())

    own = Model(classifier(*scored(SCORES), LABELS[:2], split))
    violated, proved = own.verify(["Very,good  GOOD", "Very good"])
    assert (violated.witness.text, violated.witness.deleted) == ("Very good  GOOD", [1])
    assert proved.verdict == "proved"


@pytest.mark.parametrize(
    ("split", "text"),
    [
        (lambda text: text.split()[:2], "very very good"),
        (lambda text: text.replace("very very", "huge").split(), "very good very"),
    ],
)
def test_nothing_is_proved_if_cutting_a_word_brings_in_another(split, text, eager):
    [result] = Model(classifier(*scored(SCORES), LABELS[:2], split)).verify([text])
    assert (result.verdict, result.reason) == ("undecided", "split")


def test_no_witness_is_given_that_splits_into_other_words(eager):
    def split(text):
        return text.replace("very very", "bad").split()

    [result] = Model(classifier(*scored(SCORES), LABELS[:2], split)).verify(["very bad very"])
    assert (result.verdict, result.witness) == ("undecided", None)


def test_the_weights_are_read_as_they_are_now(eager):
    model = random_model(2)
    own, twin = (classifier(each, encode, LABELS) for each in (model, random_model(2)))
    assert own.fingerprint() == twin.fingerprint()
    model.set_weights([-weight for weight in model.get_weights()])
    assert own.fingerprint() != twin.fingerprint()
    [result] = Model(own).predict(["very good"])
    assert list(result.logits.values()) == model(np.array([[4, 1]])).nominal[0].numpy().tolist()


def test_a_random_model_is_refused(eager):
    noise = keras.layers.Lambda(lambda x: x + keras.random.normal(ops.shape(x)), (2,))
    values = keras.Input((None, 2))
    box = layers.DeletionSum()(keras.layers.TimeDistributed(noise)(values), values[..., 0] > 0)
    own = Model(classifier(IBPModel(values, box), lambda word: [1, 2], LABELS[:2]))
    with pytest.raises(InputError, match="not repeatable"):
        own.verify(["a b"])


def test_models_that_cannot_be_given_a_text_are_refused():
    with pytest.warns(UserWarning, match="verifies nothing"):
        convolved = keras.models.load_model(toy.SAVED / "ibp_model_convolved.keras")
    values, mask = keras.Input((5, 3)), keras.Input((5,), dtype="bool")
    for model, message in [
        (convolved, '"conv1d" .Conv1D.'),
        (convolved.network, "must be a dam_ibp.IBPModel"),
        (IBPModel([values, mask], layers.DeletionSum()(values, mask)), "one input"),
        (IBPModel(values, layers.DeletionSum()(values, values[..., 0] > 0)), "any number of words"),
    ]:
        with pytest.raises(InputError, match=message):
            classifier(model, encode, LABELS)


def test_bad_functions_and_labels_are_named():
    model = random_model(0)
    for arguments, message in [
        ((encode, LABELS[:2]), "3 classes"),
        (({}, LABELS), "encode must be a function"),
        ((encode, LABELS), "failed on the word 'dull'"),
        (({"good": 1}.get, LABELS), "For 'dull' it gave None"),
        ((lambda word: 1.5, LABELS), "of type int32"),
        ((lambda word: [1], LABELS), r"shape \(\)"),
        ((lambda word: 8, LABELS), "no such id"),
        ((lambda word: -1, LABELS), "no such id"),
        ((encode, LABELS, str.lower), "list of strings"),
        ((encode, LABELS, lambda text: []), "is empty"),
    ]:
        with pytest.raises(InputError, match=message):
            Model(classifier(model, *arguments)).verify(["good dull"])
