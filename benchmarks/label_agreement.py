"""Holds radii and explanations to brute force, on short real examples.

DAM_IBP_DATA=DIR python -m benchmarks.label_agreement MODEL_DIR FILE EXAMPLES MAX_TOKENS

FILE is under DAM_IBP_DATA. The plain float64 model of the tests runs every shortened text. It exits
with 1 if an answer differs.
"""

import collections
import itertools
import sys

from benchmarks.common import nli_folder  # isort: skip

import dam_ibp
from dam_ibp.data.example_file import ExampleFile
from dam_ibp.data.tokenizer import tokenize, unjoined
from tests import reference


def main(directory, file, count, max_tokens):
    model = dam_ibp.load(directory)
    plain, cased = reference.Reference(model.classifier), model.classifier.vectors.cased
    texts = (example.texts for example in ExampleFile(nli_folder().parent / file))
    short = (each for each in texts if len(unjoined(each[0])) <= int(max_tokens))
    examples, counts = list(itertools.islice(short, int(count))), collections.Counter()
    results = model.verify(examples, property="label", explain=True)
    for (_, *other), result in zip(examples, results, strict=True):
        units, staying = (
            result.text_tokens or result.premise_tokens,
            tokenize("".join(other), cased),
        )

        def logits(left, staying=staying):
            return plain.logits(tokenize(" ".join(left), cased), staying)

        margins = reference.margins(logits, units)
        faults = list(reference.label_faults(result, margins, [False] * len(units)))
        counts.update([*faults, result.verdict], examples=1, texts=len(margins), faults=len(faults))
    print(dict(counts))
    return int(counts["faults"] > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
