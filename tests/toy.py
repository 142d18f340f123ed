"""Small models and data that the tests make for themselves."""

import csv
import os
import subprocess
import sys
from pathlib import Path

import numpy as np

from dam_ibp.data.examples import Example
from dam_ibp.verify.encoded import Encoded
from dam_ibp.verify.logits import Logits

ROOT = Path(__file__).parents[1]
SAVED = ROOT / "tests" / "saved"
LABELS = ("entailment", "neutral", "contradiction")
WORDS = ("a", "the", "dog", "cat", "man", "runs", "sleeps", "red", "not", "outside", ".", ",")
# Flags for a run of a second or so.
QUICK = ("--embeddings=random", "--units=16", "--batch_size=16", "--threads=1")


def classifier(seed=0, scale=1.0, attention=1.0, counting=0.0, labels=LABELS):
    """Random weights. `attention` scales the scores; `counting` makes each word add confidence."""
    from dam_ibp.data.vectors import RandomVectors
    from dam_ibp.models.dam.classifier import DamClassifier
    from dam_ibp.models.dam.network import Architecture, DecomposableAttention

    network = DecomposableAttention(Architecture(12, len(labels), units=8))
    random = np.random.default_rng(seed)
    network.set_weights([random.normal(0, 0.5 * scale, w.shape) for w in network.get_weights()])
    network.attend_second.set_weights(
        [w * attention**0.5 for w in network.attend_second.get_weights()]
    )
    if counting:
        for layer in (*network.aggregate_first.values(), network.aggregate_second):
            layer.kernel.assign_add(
                np.outer(np.eye(8)[0], np.eye(8)[0]).astype("float32") * counting
            )
        network.classify.kernel.assign_add(
            np.eye(8, len(labels), dtype="float32") * counting * (np.arange(8) == 0)[:, None]
        )
    return DamClassifier(network, RandomVectors.of_size(12), labels)


def wavering(seed=0, labels=LABELS):
    """Random weights, with no class ahead on average, so that deletions change labels."""
    from tests.reference import Reference

    made = classifier(seed, 1.2, labels=labels)
    plain = Reference(made)
    logits = [plain.logits(p.split(), h.split()) for p, h in sentences(30, 7)]
    made.network.classify.bias.assign_sub(np.median(logits, 0).astype("float32"))
    return made


class Tabled(Encoded):
    """A text of so many words, whose logits are any function of one mask."""

    def __init__(self, words, function, costly=False):
        self.function, units = function, [f"w{at}" for at in range(words)]
        self.solver = "audit" if costly else "bounds"
        full = self.logits(np.ones((1, words), bool))
        labels = list(map(str, range(full.values.shape[1])))
        super().__init__(Example((" ".join(units),)), [units], 0, labels, full)

    def logits(self, keep):
        return Logits(np.array([self.function(row) for row in keep], float), np.zeros(len(keep)))

    def split(self, text):
        return text.split()


def sentences(count, longest, seed=0):
    """Pairs of random words, from one token long."""
    random = np.random.default_rng(seed)

    def sentence():
        return " ".join(random.choice(WORDS, random.integers(1, longest + 1)))

    return [(sentence(), sentence()) for _ in range(count)]


def task(count, seed=0):
    """A task that needs both sentences: is the hypothesis's verb the premise's?"""
    random = np.random.default_rng(seed)
    verbs, nouns, extras = ("runs", "sleeps"), ("dog", "cat", "man"), ("red", "big", "old", "wet")
    rows = []
    for label in random.choice(LABELS, count).tolist():
        noun, (verb, other) = random.choice(nouns), random.permutation(verbs)
        describing = " ".join(random.choice(extras, random.integers(0, 4)))
        said = {"entailment": verb, "contradiction": other, "neutral": "is happy"}[label]
        rows.append((f"the {describing} {noun} {verb} .", f"a {noun} {said}", label))
    return rows


def write_pairs(path, rows, header=("premise", "hypothesis", "label")):
    with path.open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows([header, *rows])
    return path


def start(script, *flags, env=(), **options):
    """Starts train.py or evaluate.py in a process of its own."""
    command = [sys.executable, str(ROOT / script), *map(str, flags)]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen(command, env={**os.environ, **dict(env)}, **pipes, **options)


def finish(process):
    out, err = process.communicate(timeout=400)
    return subprocess.CompletedProcess(process.args, process.returncode, out, err)


def write_corpora(folder):
    """Toy data under the names of SNLI's and MultiNLI's files."""
    names = "snli_train snli_validation snli_test snli_test_hard mnli_train mnli_validation_matched"
    for name in names.split():
        rows = [("premise", "hypothesis", "label"), *task(40)[: 10 if "hard" in name else 40]]
        (folder / f"{name}.tsv").write_text("".join("\t".join(row) + "\n" for row in rows))


def transformer(folder, labels=LABELS, head="BertForSequenceClassification", **settings):
    """Saves a tiny BERT with random weights."""
    import torch
    import transformers

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *WORDS]
    tokenizer = transformers.BertTokenizer({word: n for n, word in enumerate(words)})
    tokenizer.save_pretrained(folder)
    sizes = {"hidden_size": 16, "intermediate_size": 16, "max_position_embeddings": 40}
    config = transformers.BertConfig(
        vocab_size=len(words),
        num_hidden_layers=1,
        num_attention_heads=2,
        initializer_range=0.5,
        **sizes,
        **{"id2label": dict(enumerate(labels)), **settings},
    )
    torch.manual_seed(0)
    getattr(transformers, head)(config).save_pretrained(folder)
    return folder
