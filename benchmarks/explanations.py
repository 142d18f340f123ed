"""Our explanations beside LIME's and leave-one-out's, at the same number of words.

pip install lime; DAM_IBP_DATA=DIR python -m benchmarks.explanations [PAIRS]

It takes the first pairs of marked/esnli_validation.tsv, with the shipped model. For each choice of
premise tokens, the verifier looks for a deletion outside them that changes the label.
"""

import collections
import csv
import sys
import time

from benchmarks.common import nli_folder  # isort: skip

import numpy as np
from lime.lime_text import LimeTextExplainer
from scipy.special import softmax

from dam_ibp.data.examples import Example
from dam_ibp.data.tokenizer import tokenize
from dam_ibp.models import storage
from dam_ibp.verify.budget import Ledger
from dam_ibp.verify.decide import decide
from dam_ibp.verify.goal import same_label
from dam_ibp.verify.logits import confidence
from dam_ibp.verify.options import Options
from dam_ibp.verify.perturbations.reductions import Reductions
from dam_ibp.verify.questions import label
from dam_ibp.verify.solvers.verifiers import VERIFIERS

OPTIONS = Options("none", explain=True, budget=50_000)
LIME_SAMPLES = 1000


def leave_one_out(encoded):
    alone = encoded.logits(~np.eye(len(encoded.units), dtype=bool))
    return np.argsort(confidence(alone.values, encoded.prediction), kind="stable")


def lime(encoded):
    """LIME is given the tokens' positions for words, so that it runs on our quick scorer."""
    positions = list(map(str, range(len(encoded.units))))

    def probabilities(texts):
        keep = np.array([np.isin(positions, text.split()) for text in texts])
        return softmax(encoded.logits(keep).values, 1)

    found = LimeTextExplainer(random_state=0).explain_instance(
        " ".join(positions),
        probabilities,
        labels=[encoded.prediction],
        num_features=len(positions),
        num_samples=LIME_SAMPLES,
    )
    weights = dict(found.as_list(encoded.prediction))
    return np.argsort([-weights[position] for position in positions], kind="stable")


def outside(encoded, kept):
    """The verdict on deleting anything else, which may be everything."""
    units, ledger, goal = len(encoded.units), Ledger(encoded, 50_000), same_label(encoded.full)
    rest = tuple(sorted(set(range(units)) - set(kept)))
    if label.holds(ledger, goal, Reductions.only(units, rest), VERIFIERS["oracle"]).witness:
        return "violated"
    reductions = Reductions(units, rest, min(len(rest), units - 1))
    return label.holds(ledger, goal, reductions, VERIFIERS["complete"]).verdict


def marked(row):
    """The tokens of the premise's words that anyone marked."""
    words = {int(at) for at in row["premise_marks"].replace("|", ",").split(",") if at}
    owners = [at for at, word in enumerate(row["premise"].split()) for _ in tokenize(word)]
    return {at for at, owner in enumerate(owners) if owner in words}


def main(pairs="200"):
    with (nli_folder().parent / "marked/esnli_validation.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))[: int(pairs)]
    examples = [Example((r["premise"], r["hypothesis"]), row=at) for at, r in enumerate(rows)]
    totals = collections.defaultdict(collections.Counter)
    batches = storage.load("shipped").encode(examples, OPTIONS)
    for number, encoded in enumerate(each for batch in batches for each in batch):
        if not number:
            decide(encoded, OPTIONS)  # loads the kernel
        size, marks = None, marked(rows[encoded.example.row])
        for name, rank in {
            "ours": lambda encoded: decide(encoded, OPTIONS).explanation.kept,
            "LIME": lime,
            "leave-one-out": leave_one_out,
            "random": lambda e: np.random.default_rng(e.example.row).permutation(len(e.units)),
        }.items():
            started = time.process_time()
            kept = list(rank(encoded))[:size]
            seconds, size = time.process_time() - started, len(kept)
            totals[name].update(seconds=seconds, words=size, not_empty=int(size > 0))
            totals[name][outside(encoded, kept)] += 1
            if marks:
                totals[name].update(comparable=size, marked=len(marks.intersection(kept)))
    for name, total in totals.items():
        print(
            f"{name}: the label flips in {total['violated']} of {len(rows)} pairs "
            f"({total['not_empty']} have a word; {total['undecided']} undecided); "
            f"{total['marked'] / total['comparable']:.1%} of the words were marked; "
            f"{total['words'] / len(rows):.2f} words, {total['seconds'] / len(rows):.3f} s a pair"
        )


if __name__ == "__main__":
    main(*sys.argv[1:])
