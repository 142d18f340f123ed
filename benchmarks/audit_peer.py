"""TextAttack's input reduction on the reviews of `benchmarks.audit`, as a peer.

DAM_IBP_DATA=DIR python -m benchmarks.audit_peer TEXTS

It needs `pip install textattack`. Its aim is a short text with the same label, so it is credited
with the most confident text that it meets on the way. Its rule against deleting stop words is
dropped, as an audit has none.
"""

import sys
import time
from unittest import mock

import numpy as np
import torch
import transformers

from benchmarks.audit import MODELS, examples

# TextAttack imports these for other attacks, and they do not all run beside transformers 5.
for unused in ("flair", "flair.data", "flair.models", "bert_score", "datasets"):
    sys.modules[unused] = mock.MagicMock()
sys.modules["textattack.augmentation"] = mock.MagicMock()  # It needs NLTK's stop words.

import textattack  # noqa: E402


class Watched(textattack.models.wrappers.HuggingFaceModelWrapper):
    """Keeps the log-odds of the second class on every text that is asked about."""

    def __call__(self, texts):
        pieces = self.tokenizer(texts, padding=True, return_tensors="pt")
        with torch.inference_mode():
            logits = self.model(**pieces).logits
        self.seen += (logits[:, 1] - logits[:, 0]).tolist()
        return logits.clone()


def main(count):
    torch.set_num_threads(1)
    name = MODELS["imdb"].removeprefix("hf:")
    model = Watched(
        transformers.AutoModelForSequenceClassification.from_pretrained(name),
        transformers.AutoTokenizer.from_pretrained(name),
    )
    attack = textattack.Attack(
        textattack.goal_functions.InputReduction(model, maximizable=True),
        [textattack.constraints.pre_transformation.RepeatModification()],
        textattack.transformations.WordDeletion(),
        textattack.search_methods.GreedyWordSwapWIR(wir_method="delete"),
    )
    rises, started = [], time.process_time()
    for text in examples("imdb")[: int(count)]:
        model.seen = []
        model([text])
        attack.attack(text, int(model.seen[0] > 0))
        confidences = np.sign(model.seen[0]) * np.array(model.seen)
        rises.append(confidences.max() - confidences[0])
    print(
        f"{len(rises)} texts, {(time.process_time() - started) / len(rises):.2f} CPU seconds each, "
        f"mean rise {np.mean(rises):.3f}, {np.sum(np.array(rises) > 1e-3)} witnesses"
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
