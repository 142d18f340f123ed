"""Tries to refute proofs on text that is already split into words, as GLUE's files are.

DAM_IBP_DATA=DIR python -m benchmarks.own_words [PAIRS]

It takes MultiNLI's mismatched validation pairs with the shortest premises that have a word such as
"n't" or "'s". From each proved premise it cuts every one and every two of the words between spaces,
and runs the shipped model on that string. It exits with 1 if one is as confident.
"""

import collections
import re
import sys

from benchmarks.common import nli_folder  # isort: skip

import numpy as np

import dam_ibp
from dam_ibp.data.example_file import ExampleFile
from dam_ibp.data.tokenizer import tokenize
from tests import reference


def main(count="1000"):
    every = (each.texts for each in ExampleFile(nli_folder() / "mnli_validation_mismatched.tsv"))
    pairs = sorted((p for p in every if re.search(r" (n't|'\w+)", p[0])), key=lambda p: len(p[0]))
    model, counts = dam_ibp.load("shipped"), collections.Counter()
    plain = reference.Reference(model.classifier)
    for result in model.verify(pairs[: int(count)], budget=3000):
        (premise, hypothesis), target = result.texts.values(), model.labels.index(result.prediction)
        words = premise.split()
        counts["with n't" if "n't" in words else "without", result.verdict] += 1
        if result.verdict != "proved":
            continue
        for gone in reference.deletions([False] * len(words), 2):
            logits = plain.logits(tokenize(" ".join(np.delete(words, gone))), tokenize(hypothesis))
            counts["cuts"] += 1
            counts["refuted"] += bool(reference.log_odds(logits, target) >= result.confidence)
    print(dict(counts))
    return int(counts["refuted"] > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
