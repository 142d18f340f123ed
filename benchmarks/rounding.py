"""The worst-case rounding errors that the shipped model's verdicts allow for.

DAM_IBP_DATA=DIR python -m benchmarks.rounding
"""

import itertools

from benchmarks.common import nli_folder  # isort: skip

import numpy as np

from dam_ibp.data.corpora import Corpus
from dam_ibp.models import storage
from dam_ibp.models.dam import encoded as dam_encoded
from dam_ibp.verify.goal import no_rise
from dam_ibp.verify.options import Options
from dam_ibp.verify.reductions import Reductions


def main():
    examples = list(itertools.islice(Corpus("snli", "validation", nli_folder()), 1000))
    of_logits, of_bounds, plain = [], [], dam_encoded.error_of_bounds
    dam_encoded.error_of_bounds = lambda *given: of_bounds.extend(found := plain(*given)) or found
    for encoded in itertools.chain(*storage.load("shipped").encode(examples, Options("ibp"))):
        of_logits.extend(encoded.full.error)
        encoded.bounds(no_rise(encoded.full), Reductions.allowed([False] * len(encoded.units)))
    for name, errors in (("a confidence", of_logits), ("the ibp bound", of_bounds)):
        print(f"{name}: median {np.median(errors):.1e}, greatest {max(errors):.1e}")


if __name__ == "__main__":
    main()
