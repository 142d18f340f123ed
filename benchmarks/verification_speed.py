"""Verification side by side with plain forward passes, for the IBP model on SNLI test.

DAM_IBP_DATA=DIR python -m benchmarks.verification_speed
"""

import itertools

from benchmarks.common import nli_folder, race  # isort: skip

import numpy as np
import tensorflow as tf
from dam_ibp.models.dam.kernels import Kernels, NetworkCase
from dam_ibp.verify.verifier import Verifier

from benchmarks.plain import numbered, plain_model
from dam_ibp.data.corpora import Corpus
from dam_ibp.data.tokenizer import tokenize
from dam_ibp.layers.confidence import confidence
from dam_ibp.models import storage
from dam_ibp.models.dam.batching import EncodedPairs
from dam_ibp.verify import subsets
from dam_ibp.verify.options import Options

BATCH = 128


def main() -> None:
    classifier = storage.load("shipped_ibp")
    pairs = list(Corpus("snli", "test", nli_folder()))
    verifiers = {
        name: Verifier(classifier, Options(name), 1) for name in ("none", "ibp", "complete")
    }
    seconds = race({n: lambda n=n: list(verifiers[n](pairs[:2000])) for n in ("none", "ibp")})
    print(f"IBP verification costs {seconds['ibp'] / seconds['none']:.2f} forward passes")

    middling = [pair for pair in pairs if 13 <= len(tokenize(pair.premise)) <= 16][:600:10]
    proved = [
        p
        for p, r in zip(middling, verifiers["complete"](middling), strict=True)
        if r.verdict == "proved"
    ]
    plain = Plain(classifier, middling)
    kernels = Kernels(classifier.network, Options("oracle"))
    cases = [plain.case(kernels, pair) for pair in middling[:10]]
    # Every deletion of up to four words, as the oracle scores them.
    chunks = [list(subsets.reductions_below(case.full, case.deletable, 4)) for case in cases]

    def masked() -> None:
        for case, keeps in zip(cases, chunks, strict=True):
            for keep in keeps:
                case.score(keep)

    def shortened() -> None:
        for pair, keeps, case in zip(middling, chunks, cases, strict=False):
            best = max(plain.confidences(pair, keep, case.target).max() for keep in keeps)
            assert abs(best - case.best.confidence) < 1e-2

    seconds = race({"masked": masked, "shortened": shortened})
    count = sum(len(keep) for keeps in chunks for keep in keeps)
    print(
        ", ".join(
            f"{name}: {count / value:,.0f} reductions a second" for name, value in seconds.items()
        )
    )
    print(f"masked scoring is {seconds['shortened'] / seconds['masked']:.1f} times as fast")

    def exhaustive() -> None:
        for pair in proved[:8]:
            case = plain.case(kernels, pair)
            for keep in subsets.reductions_below(case.full, case.deletable, case.most):
                if plain.confidences(pair, keep, case.target).max() > case.witness_above:
                    raise AssertionError(f"a false proof: {pair}")

    ours = race({"complete": lambda: list(verifiers["complete"](proved[:8]))})["complete"]
    theirs = race({"exhaustive": exhaustive}, rounds=1)["exhaustive"]
    print(f"8 proved pairs of 13 to 16 tokens: complete {ours:.3f} s, plain search {theirs:.1f} s")
    print(f"complete is {theirs / ours:,.0f} times as fast")


class Plain:
    """Forward passes of the plain model on shortened text, in batches without padding."""

    def __init__(self, classifier: storage.Classifier, pairs: list) -> None:
        words = sorted({token for pair in pairs for text in pair[:2] for token in tokenize(text)})
        self._numbers = {word: number for number, word in enumerate(words, 1)}
        self._vectors = classifier.vectors
        model = plain_model(classifier.network, classifier.vectors.lookup(words))
        spec = tf.TensorSpec([None, None], tf.int32)
        self._logits = tf.function(lambda *both: model(list(both)), input_signature=[spec, spec])

    def confidences(self, pair, keep: np.ndarray, target: int) -> np.ndarray:
        premise, hypothesis = (
            numbered(np.array([[self._numbers[token] for token in tokenize(text)]], np.int32))
            for text in pair[:2]
        )
        premises = np.broadcast_to(premise, keep.shape)[keep].reshape(len(keep), -1)
        logits = [
            self._logits(part, hypothesis.repeat(len(part), 0))
            for part in np.split(premises, range(BATCH, len(premises), BATCH))
        ]
        return confidence(tf.concat(logits, 0)[None], [target]).numpy()

    def case(self, kernels: Kernels, pair) -> NetworkCase:
        premise, hypothesis = map(tokenize, itertools.islice(pair, 2))
        batch = EncodedPairs([(premise, hypothesis, 0)], self._vectors).batch(np.arange(1))
        first = kernels.first_pass(batch, np.zeros((1, len(premise) + 1), bool))
        return NetworkCase(kernels, first, 0, len(premise))


if __name__ == "__main__":
    main()
