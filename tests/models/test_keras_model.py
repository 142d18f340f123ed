"""A user's own Keras model, held to brute force on literally shortened strings."""

import collections
import functools
import itertools
import re
import threading
import types
from unittest import mock

import keras
import numpy as np
import pytest
import tensorflow as tf
from keras import ops
from scipy.special import logsumexp

from dam_ibp import IBPModel, InputError, from_keras, layers
from dam_ibp.api import Model
from dam_ibp.data.examples import Example
from dam_ibp.models.keras_model.classifier import classifier
from dam_ibp.models.keras_model.digest import digest
from dam_ibp.verify.options import Options
from tests import toy

WORDS = ["<masked>", "good", "bad", "not", "very", "film", ",", "long"]
LABELS = ("no", "yes", "maybe")
SIDES = ("premise", "hypothesis")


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


def pair_model(seed, losing):
    """The paper's model in small. The text that stays also goes through a convolution."""
    keras.utils.set_random_seed(seed)
    inputs = {name: keras.Input((None,), dtype="int32", name=name) for name in SIDES}
    [staying] = set(SIDES) - {losing}
    embed = keras.layers.Embedding(len(WORDS), 3, keras.initializers.RandomNormal(stddev=1))
    words, others = (
        embed(inputs[losing]),
        keras.layers.Conv1D(3, 2, padding="same")(embed(inputs[staying])),
    )
    mask, other_mask = (ops.not_equal(inputs[name], 0) for name in (losing, staying))
    scores = ops.einsum("bqu,bwu->bqw", others, words)
    alpha = ops.softmax(ops.swapaxes(scores, 1, 2)) @ others
    beta = layers.DeletionAttention()(scores, words, mask)
    compare, join = layers.IntervalDense(3, "softplus"), layers.IntervalConcatenate()
    first = layers.IntervalSum()(compare(join([others, beta])), other_mask)
    second = layers.DeletionSum()(compare(ops.concatenate([alpha, words], -1)), mask)
    logits = layers.IntervalDense(3)(join([first * 0.1, second, ops.max(others, 1)]))
    return IBPModel(inputs if seed % 2 else list(inputs.values()), logits)


@pytest.mark.parametrize(("seed", "losing"), [(0, "premise"), (1, "hypothesis")])
def test_random_models_of_pairs_agree_with_brute_force(seed, losing):
    model, random = pair_model(seed, losing), np.random.default_rng(seed)
    own, seen = Model(classifier(model, encode, LABELS)), set()
    pairs = [
        [" ".join(random.choice(WORDS[1:], size)) for size in sizes]
        for sizes in random.integers(1, 8, (8, 2))
    ]
    run = tf.function(
        lambda *ids: model(dict(zip(SIDES, ids, strict=True))).nominal,
        [tf.TensorSpec([1, None], tf.int32)] * 2,
    )

    @functools.cache
    def plain(*texts):
        return run(*([list(map(encode, text.split()))] for text in texts))[0].numpy().astype(float)

    for (at, side), (asked, rules) in itertools.product(
        enumerate(SIDES), [("confidence", {}), ("label", {"max_deletions": 2, "protect": ["not"]})]
    ):
        results = own.verify(pairs, side=side, property=asked, **rules)
        for pair, result in zip(pairs, results, strict=True):
            full, excess = plain(*pair), {}
            for text in reductions(pair[at].split(), **rules):
                logits, target = plain(*pair[:at], text, *pair[at + 1 :]), full.argmax()
                rise = log_odds(logits, target) - log_odds(full, target)
                excess[text] = np.delete(logits, target).max() - logits[target] if rules else rise
            assert result.prediction == LABELS[full.argmax()]
            assert result.verdict == (
                "violated" if max(excess.values(), default=-1) > 0 else "proved"
            )
            assert not result.witness or excess[result.witness.text] > 0
            seen.add((side, result.verdict))
            if side == losing and excess and not rules:
                [bounded] = own.verify([pair], side=side, verifier="ibp")
                assert bounded.upper_bound >= max(excess.values()) + result.confidence
    assert seen == set(itertools.product(SIDES, ["proved", "violated"]))
    for side in SIDES:
        [result] = own.verify(pairs[:1], side=side, explain=True)
        assert result.explanation.sufficient


def test_predictions_are_made_in_batches_of_one_length(eager, monkeypatch):
    model, texts = random_model(2), [" ".join(x) for x in itertools.product(WORDS[1:], repeat=3)]
    texts[5:5] = ["good film", " "]
    own, called = classifier(model, encode, LABELS), mock.Mock(wraps=model.network.call)
    monkeypatch.setattr(model.network, "call", called)
    [batch] = own.encode(
        [Example((text,), row=row) for row, text in enumerate(texts)], Options("none")
    )
    assert called.call_count == 4  # two lengths, each also with its words turned round
    assert np.isnan(batch.pop(6).confidence)
    for each in batch[::40] + batch[5:6]:
        alone = model(np.array([list(map(encode, texts[each.example.row].split()))])).nominal
        assert np.abs(each.full.values - alone).max() <= each.full.error[0] < 1e-3


def test_a_pair_is_predicted_as_if_alone_though_the_model_mixes_its_batch(eager):
    premise, hypothesis = (keras.Input((None, 2), name=name) for name in SIDES)
    box = layers.DeletionSum()(premise, premise[..., 0] > 0) + ops.sum(hypothesis, [0, 1])
    own = Model(classifier(IBPModel([premise, hypothesis], box), lambda x: [len(x), 0], LABELS[:2]))
    assert [x.logits["no"] for x in own.predict([("a", "bb"), ("a", "cccc")])] == [3, 5]


def scored(scores, dtype="float32"):
    """A model whose confidence in "yes" is the sum of its words' scores."""
    values = keras.Input((None, 1), dtype=dtype)
    mask = ops.ones_like(values[..., 0])
    box = layers.DeletionSum(dtype=dtype)(values, mask)
    model = IBPModel(values, layers.IntervalConcatenate(dtype=dtype)([box * 0, box]))
    return model, lambda word: [scores[word]]


SCORES = {"good": 2.0, "very": 1.0, "bad": -1.0, ",": -0.5, "huge": 2.0**23, "tiny": 0.25}
SCORES |= {"good.": 2.0, "Bad.": -1.0, "+": 1.0}


def tokens(text):
    return re.findall(r"\w+|\S", text.lower())


def joining(phrase, split=str.split):
    return lambda text: split(text.replace(phrase, "huge"))


def test_a_long_text_is_never_cut(eager):
    own = Model(classifier(*scored(SCORES), LABELS[:2]))
    proved, violated = own.verify(["good " * 200, "good " * 200 + "bad"])
    assert (proved.verdict, proved.reason, proved.confidence) == ("proved", "bound", 400)
    assert (violated.witness.deleted, violated.witness.confidence) == ([200], 400)
    [sentences] = own.verify(["very good. Bad."], unit="sentence")
    assert sentences.witness.text.strip() == "very good."


@pytest.mark.parametrize("unit", ["word", "sentence"])
def test_a_protected_word_stays_beside_punctuation(unit, eager):
    own = from_keras(*scored(SCORES), LABELS[:2])
    verdicts = [
        own.verify(["very good. Bad."], unit=unit, protect=x)[0].verdict for x in ([], ["bad"])
    ]
    assert verdicts == ["violated", "proved"]


def test_a_proof_is_about_the_models_own_precision(eager):
    [single] = Model(classifier(*scored(SCORES), LABELS[:2])).verify(["huge tiny"])
    assert (single.verdict, single.reason) == ("undecided", "numerical")
    [double] = Model(classifier(*scored(SCORES, "float64"), LABELS[:2])).verify(["huge tiny"])
    assert double.verdict == "proved"


def test_a_witness_is_the_users_own_string_and_splits_into_the_kept_words(eager):
    own = Model(classifier(*scored(SCORES), LABELS[:2], tokens))
    violated, proved = own.verify(["Very,good  GOOD", "Very good"])
    assert (violated.witness.text, violated.witness.deleted) == ("Very good  GOOD", [1])
    assert proved.verdict == "proved"


@pytest.mark.parametrize(
    ("split", "text"),
    [
        (lambda text: text.split()[:2], "very very good"),
        (joining("very very"), "very good very"),
        (joining("very very very"), "very good very very"),
        (joining("very " * 5 + "very"), "very very good very very good very very"),
        (joining("very " * 8 + "very"), "very good " * 9),
        (joining("very very very"), "very  good  very very"),
        (joining("very very very", tokens), "very very+very"),
        (joining("very very", lambda text: re.findall(r"\w+", text)), "very good! very"),
    ],
)
def test_nothing_is_proved_if_cutting_a_word_brings_in_another(split, text, eager):
    [result] = Model(classifier(*scored(SCORES), LABELS[:2], split)).verify([text])
    assert (result.verdict, result.reason) == ("undecided", "split")


def test_a_long_text_is_proved_only_if_its_split_is_known_to_go_word_by_word(eager):
    model, text = scored(SCORES), "Very good+ " * 20
    tested, declared = (
        from_keras(*model, LABELS[:2], tokens, word_by_word=x) for x in (False, True)
    )
    assert tested.verify([text])[0].reason == "split"
    assert tested.verify([text], max_deletions=1)[0].verdict == "proved"
    assert declared.verify([text])[0].verdict == "proved"
    with pytest.raises(InputError, match="other words for the whole text"):
        Model(classifier(*model, LABELS[:2], joining("very very"), True)).verify(["very very"])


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


def test_a_vocabulary_is_read_as_it_is_now(eager):
    scores = {"good": 1.0}
    own = Model(classifier(*scored(scores), LABELS[:2]))
    before = own.classifier.fingerprint(), own.predict(["good"])[0].prediction
    scores["good"] = -1.0
    assert (before[1], own.predict(["good"])[0].prediction) == ("yes", "no")
    assert own.classifier.fingerprint() != before[0]


class Scaled(keras.Layer):
    def __init__(self, factor):
        super().__init__()
        self._factor = factor

    def call(self, inputs):
        return inputs * self._factor

    def compute_output_shape(self, shape):
        return shape


def test_models_that_compute_other_things_have_other_hashes():
    def fingerprint(make):
        values = keras.Input((None, 2))
        words = keras.layers.TimeDistributed(make())(values)
        model = IBPModel(values, layers.DeletionSum()(words, values[..., 0] > 0))
        model.set_weights([np.ones_like(weight) for weight in model.get_weights()])
        return classifier(model, encode, LABELS[:2]).fingerprint()

    def functional(function):
        return keras.Model(word := keras.Input((2,)), function(word))

    makers = [
        lambda: keras.layers.Dense(2, "relu"),
        lambda: keras.layers.Dense(2, "tanh"),
        lambda: keras.layers.Dense(2, "tanh", dtype="mixed_float16"),
        lambda: keras.Sequential([keras.layers.LeakyReLU(0.1)]),
        lambda: keras.Sequential([keras.layers.LeakyReLU(0.2)]),
        lambda: keras.layers.Lambda(lambda x: ops.sin(x)),
        lambda: keras.layers.Lambda(lambda x: ops.cos(x)),
        lambda: functional(lambda x: x + 1),
        lambda: functional(lambda x: x + 2),
        lambda: Scaled(2),
        lambda: Scaled(3),
    ]
    hashes = list(map(fingerprint, makers))
    assert len(set(hashes)) == len(makers) and list(map(fingerprint, makers)) == hashes


def test_a_models_hash_survives_use_and_saving(eager, tmp_path):
    model = pair_model(0, "premise")
    before = classifier(model, encode, LABELS).fingerprint()
    Model(classifier(model, encode, LABELS)).predict([("good", "film")])
    model.save(tmp_path / "own.keras")
    for each in (model, keras.models.load_model(tmp_path / "own.keras")):
        assert classifier(each, encode, LABELS).fingerprint() == before


@pytest.mark.parametrize(
    "source",
    [
        "encode = lambda word: len(word) + {}",
        "IDS = dict(a={})\nencode = lambda word: IDS[word]",
        "encode = dict(a={}).get",
        "encode = collections.defaultdict(lambda: {}).__getitem__",
        "encode = functools.partial(max, {})",
        "TABLE = np.full(3000, 5.0)\nTABLE[1500] = {}\nencode = lambda word: TABLE[len(word)]",
        "@functools.cache\ndef inner(word, other={}): return other\nencode = lambda x: inner(x)",
        "helper = types.ModuleType('helper')\nhelper.ID = {}\nencode = lambda word: helper.ID",
        "PATTERN = re.compile('a{}')\nencode = lambda word: len(PATTERN.findall(word))",
        "lookup = keras.layers.StringLookup(vocabulary=['{}'])\nencode = lambda word: lookup(word)",
        "class Own:\n def id(self, word): return self.n\nencode = Own().id\n"
        "vars(encode.__self__).update(n={}, lock=threading.Lock())",
    ],
)
def test_a_changed_function_has_another_hash(source):
    def hashed(number):
        modules = (collections, functools, keras, re, threading, types)
        names = {"__name__": "mine", "np": np, **{module.__name__: module for module in modules}}
        exec(source.format(number), names)
        return digest(names["encode"])

    assert hashed(1) == hashed(1) != hashed(2)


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
    pair = [keras.Input((None, 3), name=name) for name in SIDES]
    for model, message in [
        (convolved, '"conv1d" .Conv1D.'),
        (IBPModel(pair, layers.DeletionSum()(pair[0], pair[1][..., 0] > 0)), "only one text"),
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
