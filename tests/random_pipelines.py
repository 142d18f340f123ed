"""Draws scikit-learn pipelines and awkward texts, and judges results by running every cut."""

import itertools
import warnings

import numpy as np
from scipy import special
from sklearn import linear_model, naive_bayes
from sklearn.feature_extraction.text import CountVectorizer, TfidfTransformer, TfidfVectorizer
from sklearn.pipeline import make_pipeline
from sklearn.svm import LinearSVC

import dam_ibp
from dam_ibp.data import tokenizer, words
from dam_ibp.data.examples import Example
from dam_ibp.verify.goal import same_label
from dam_ibp.verify.options import Options
from dam_ibp.verify.perturbations.reductions import Reductions

WORDS = ["good", "Good", "bad", "not", "the", "film", "a", "don't", "3.50", "x_y", "café", "ab.ab"]
ODD = [
    "½",
    "8",
    "x²",
    "ΟΔΟΣ",
    "Σ",
    "İ",
    "ﬁlm",
    "cafe\u0301",
    "好",
    "カ",
    "™",
    "🙂",
    "\u2019",
    "ß",
    "_",
]
ODD += [
    "\u200b",
    "\xad",
    "\x85",
    "\xa0",
    "\u202f",
    "\u2018",
    "“",
    "…",
    "ª",
    "א",
    '"',
    "\u0301",
    "ǅ",
]
GAPS = [" "] * 12 + [", ", "-", ".", " (", ") ", "\n", "'", "/", ""]
PATTERNS = [
    r"(?u)\b\w\w+\b",
    r"(?u)\b\w\w+\b",
    r"\b\w+\b",
    r"\w{1,}",
    r"[a-z]{2,3}",
    r"\b[a-zA-Z]+",
]
CLASSIFIERS = [
    lambda classes: LinearSVC(C=5, random_state=0),
    lambda classes: linear_model.LogisticRegression(C=20),
    lambda classes: linear_model.LogisticRegressionCV(Cs=[20], cv=2),
    lambda classes: linear_model.Perceptron(random_state=0),
    lambda classes: linear_model.RidgeClassifier(0.1),
    lambda classes: linear_model.RidgeClassifierCV([0.1]),
    lambda classes: linear_model.SGDClassifier(
        "log_loss" if classes == 2 else "hinge", alpha=0.01, random_state=0
    ),
    lambda classes: naive_bayes.MultinomialNB(alpha=0.1),
    lambda classes: naive_bayes.ComplementNB(alpha=0.1),
    lambda classes: naive_bayes.BernoulliNB(),
    lambda classes: naive_bayes.BernoulliNB(binarize=None, alpha=200),
]
TOLERANCE, NEAR = 1e-4, 1e-5


def pick(random, choices):
    return choices[random.integers(len(choices))]


def text(random, size, odd=0.0, among=WORDS):
    pieces = [pick(random, ODD if random.random() < odd else among) for _ in range(size)]
    gaps = ["" if random.random() < odd else pick(random, GAPS) for _ in range(size)]
    return "".join(itertools.chain(*zip(pieces, gaps, strict=True))) + pick(random, among)


def reading(random):
    """The settings that decide which n-grams a text has."""
    return {
        "lowercase": pick(random, [True, True, False]),
        "strip_accents": pick(random, [None, "ascii", "unicode"]),
        "token_pattern": pick(random, PATTERNS),
        "stop_words": pick(random, [None, None, "english", ["the", "ab"]]),
        "ngram_range": pick(
            random, [(1, 1), (1, 2), (1, 2), (1, 3), (1, 3), (2, 2), (2, 3), (3, 3)]
        ),
    }


def pipeline(random, among):
    counting = reading(random) | {
        "binary": pick(random, [False, False, True]),
        "max_features": pick(random, [None, None, 12]),
    }
    weighing = {
        "norm": pick(random, ["l2", "l2", "l1", None]),
        "use_idf": pick(random, [True, False]),
        "sublinear_tf": pick(random, [True, False]),
    }
    tfidf = [TfidfVectorizer(**counting, **weighing)]
    counts = [CountVectorizer(**counting)]
    front = pick(random, [tfidf, tfidf, counts, [*counts, TfidfTransformer(**weighing)]])
    classes = pick(random, [2, 2, 3, 4])
    texts = ["good bad film good", *(text(random, 6, 0.05, among) for _ in range(15))]
    with warnings.catch_warnings(action="ignore"):  # of convergence, which does not matter here
        return make_pipeline(*front, pick(random, CLASSIFIERS)(classes)).fit(
            texts, np.arange(16) % classes
        )


def trial(random):
    """Yields (claim, whether it holds, context) for a few texts under one pipeline."""
    among = [pick(random, WORDS) for _ in range(pick(random, [3, 6, 12]))]
    model = pipeline(random, among)
    texts = [text(random, 6, pick(random, [0, 0, 0.15]), among) for _ in range(12)]
    texts = sorted((each for each in texts if len(words.split(each)) <= 9), key=len)[-3:]
    options = {
        "protect": pick(random, [[], [], among[:1]]),
        "max_deletions": pick(random, [None, 2, 3]),
        "abstain_below": pick(random, [None, None, None, 0.4, 0.6]),
        "explain": pick(random, [True, True, False]),
    }
    for result in dam_ibp.from_sklearn(model).verify(texts, **options):
        for claim, holds in judged(model, result, options):
            yield claim, holds, (model, options, result)


def edges(random):
    """As `trial`, for the tree alone: it must tell limits just above and below the worst case."""
    among = [pick(random, WORDS) for _ in range(pick(random, [2, 4, 8]))]
    model = pipeline(random, among)
    example = Example((text(random, 7, 0, among),))
    [[encoded]] = dam_ibp.from_sklearn(model).classifier.encode([example], Options(explain=True))
    goal, count = same_label(encoded.full), len(encoded.units)
    for _ in range(3 if encoded.solver == "tree" else 0):
        order, size = random.permutation(count).tolist(), random.integers(1, min(count, 9) + 1)
        fewest, most = sorted(random.integers(size + 1, size=2).tolist())
        gone = order[size : size + pick(random, [0, 0, 2])]
        every = Reductions(count, tuple(sorted(order[:size])), most, fewest, tuple(gone))
        strings = [encoded.text(keep) for batch in every.listed() for keep in batch]
        worst = goal.values(logits_of(model, strings)).max()
        above, below = (encoded.bounds(goal, every).tree(worst + by, 1e6) for by in (NEAR, -NEAR))
        context = model, example, every
        yield "closed above the worst case", above.closed, context
        is_found = below.above is not None and every.contains(below.above[None])[0]
        yield "broken below the worst case", is_found, context


def logits_of(model, texts):
    if not hasattr(model, "decision_function"):
        return model.predict_log_proba(texts)
    scores = model.decision_function(texts)
    return scores if scores.ndim == 2 else np.column_stack([0 * scores, scores])


def judged(model, result, options):
    """Runs the pipeline on every cut that the options allow."""
    units, most = words.Words(result.texts["text"]), options.get("max_deletions")
    stays = tokenizer.protected(units.tokens, options.get("protect", ()), words.split)
    free, count = np.flatnonzero(~np.array(stays)).tolist(), len(units.tokens)
    sizes = range(1 + (count if options.get("explain") else most or count))
    cases = [gone for size in sizes for gone in itertools.combinations(free, size)]
    strings = [units.cut([at not in gone for at in range(count)]) for gone in cases]
    logits = logits_of(model, strings)
    label = list(result.logits).index(result.prediction)
    yield "same logits", np.array_equal(list(result.logits.values()), logits[0])

    leads = excess = np.delete(logits, label, 1).max(1) - logits[:, label]
    if floor := options.get("abstain_below"):
        rivals = np.delete(special.softmax(logits, 1), label, 1).max(1)
        excess = np.minimum(leads, special.logit(rivals) - special.logit(floor))
    size = np.array(list(map(len, cases)))
    allowed = size <= min(most or count, count - 1)
    flips, doubts = (allowed & (excess > at) for at in (TOLERANCE + NEAR, -TOLERANCE - NEAR))
    if result.verdict == "proved":
        yield f"proved by {result.reason}", (excess[allowed] <= -TOLERANCE).all()
    elif result.witness:
        at = cases.index(tuple(result.witness.deleted))
        yield "witnesses", allowed[at] and excess[at] > 0 and strings[at] == result.witness.text
    elif result.reason != "unspaced":
        yield "ties", doubts.any() and not flips.any()
    if result.radius:
        yield "radii", (excess[size <= result.radius] <= -TOLERANCE).all()
    if flips.any() and result.reason != "unspaced" and size[doubts].min() == size[flips].min():
        is_exact = result.radius_exact or words.has_unsplit_words(units.text, units.tokens)
        yield "exact radii", is_exact and len(result.witness.deleted) == size[flips].min()
    if (found := result.explanation) and found.sufficient:
        lost = [set(gone) & set(found.kept) for gone in cases]
        yield "explanations", (leads[[not each for each in lost]] <= -TOLERANCE).all()
        if found.minimal:
            needed = (leads[[each == {at} for each in lost]] for at in set(found.kept) & set(free))
            yield "minimal explanations", all(each.max() > 0 for each in needed)
