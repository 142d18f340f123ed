"""Our audits of DistilBERT beside TextAttack's attacks, on the same texts and one thread.

DAM_IBP_DATA=DIR python -m benchmarks.peers typos TEXTS [BUDGET ...] [--split=validation]
DAM_IBP_DATA=DIR python -m benchmarks.peers rise TEXTS

It needs `pip install textattack`. A call is one text through the model, and a gradient counts as
two. Every call is counted, also those that only check or replay.

typos: one typo in SST-2 sentences, against DeepWordBug held to one edit. scikit-learn's stop words
    stand in for NLTK's, which would need a download.
rise: the confidence on IMDB reviews of 60 to 130 words, against input reduction. Its aim is a short
    text with the same label, so it is credited with the most confident text that it meets.
"""

import argparse
import os
import random
import sys
import time
from pathlib import Path
from unittest import mock

import numpy as np
import torch
import transformers
from sklearn.feature_extraction.text import ENGLISH_STOP_WORDS

import dam_ibp
from dam_ibp.data.example_file import ExampleFile, ExampleFormat

MODEL = "distilbert/distilbert-base-uncased-finetuned-sst-2-english"


class Meter:
    """Counts the calls of every sequence classifier in a block, and its CPU time."""

    def __enter__(self):
        self.calls, self.odds, self._started = 0, [], time.process_time()
        self._hook = torch.nn.modules.module.register_module_forward_hook(self._count)
        return self

    def _count(self, module, _, output):
        if type(module).__name__.endswith("ForSequenceClassification"):
            self.calls += len(output.logits) * (2 if output.logits.requires_grad else 1)
            self.odds += (output.logits[:, 1] - output.logits[:, 0]).tolist()

    def __exit__(self, *_):
        self._hook.remove()
        self.seconds = time.process_time() - self._started

    def show(self, name, found):
        print(
            f"{name:<24}{np.count_nonzero(found):>4} witnesses of {len(found)}, "
            f"{self.calls / len(found):6.1f} calls and {self.seconds / len(found):.2f} CPU seconds "
            f"a text, mean {np.mean(found):.2f}",
            flush=True,
        )


def peer():
    """TextAttack, and the model as it wants it."""
    # It imports these for other attacks, and they do not all run beside transformers 5.
    unused = "flair flair.data flair.models bert_score datasets lemminflect language_tool_python"
    for name in (*unused.split(), "OpenHowNet", "langdetect", "textattack.augmentation"):
        sys.modules[name] = mock.MagicMock()
    with mock.patch("nltk.download"):
        import textattack

    class Wrapper(textattack.models.wrappers.HuggingFaceModelWrapper):
        def __call__(self, texts):
            with torch.inference_mode():
                pieces = self.tokenizer(texts, padding=True, return_tensors="pt")
                logits = self.model(**pieces).logits
            return logits.clone()

    network = transformers.AutoModelForSequenceClassification.from_pretrained(MODEL)
    return textattack, Wrapper(network, transformers.AutoTokenizer.from_pretrained(MODEL))


def texts_of(name):
    path = Path(os.environ["DAM_IBP_DATA"], "text", name)
    return [
        example.texts[0] for example in ExampleFile(str(path), ExampleFormat(skip_bad_rows=True))
    ]


def typos(ours, count, budgets, split):
    texts = random.Random(0).sample(texts_of(f"sst2_{split}.tsv"), count)
    predictions = [ours.labels.index(result.prediction) for result in ours.predict(texts)]
    ours.verify(texts[:1], edit="typo", budget=1)  # Its first search looks for a gradient.
    for budget in budgets:
        with Meter() as meter:
            results = ours.verify(texts, edit="typo", budget=budget)
        meter.show(f"dam-ibp, budget {budget}", [bool(result.witness) for result in results])
    textattack, model = peer()
    kinds, limits = textattack.transformations, textattack.constraints
    swaps = ("NeighboringCharacterSwap", "RandomCharacterSubstitution")
    swaps += ("RandomCharacterDeletion", "RandomCharacterInsertion")
    attack = textattack.Attack(
        textattack.goal_functions.UntargetedClassification(model),
        [
            limits.pre_transformation.RepeatModification(),
            limits.pre_transformation.StopwordModification(ENGLISH_STOP_WORDS),
            limits.overlap.LevenshteinEditDistance(1),
        ],
        kinds.CompositeTransformation([getattr(kinds, f"WordSwap{each}")() for each in swaps]),
        textattack.search_methods.GreedyWordSwapWIR(),
    )
    textattack.shared.utils.set_seed(0)
    with Meter() as meter:
        results = list(map(attack.attack, texts, predictions))
    success = textattack.attack_results.SuccessfulAttackResult
    meter.show("DeepWordBug", [isinstance(result, success) for result in results])


def rise(ours, count, budgets, split):
    reviews = texts_of(f"imdb_{split}.tsv.gz")
    texts = [text for text in reviews if 60 <= len(text.split()) <= 130][:count]
    with Meter() as meter:
        results = ours.verify(texts)
    rises = [each.witness.confidence - each.confidence if each.witness else 0 for each in results]
    meter.show("dam-ibp", rises)
    textattack, model = peer()
    attack = textattack.Attack(
        textattack.goal_functions.InputReduction(model, maximizable=True),
        [textattack.constraints.pre_transformation.RepeatModification()],
        textattack.transformations.WordDeletion(),
        textattack.search_methods.GreedyWordSwapWIR(wir_method="delete"),
    )
    with Meter() as meter:
        for at, (text, result) in enumerate(zip(texts, results, strict=True)):
            meter.odds, prediction = [], ours.labels.index(result.prediction)
            attack.attack(text, prediction)
            confidences = np.array(meter.odds) * (1 if prediction else -1)
            rises[at] = round(confidences.max() - confidences[0], 3)
    meter.show("Input reduction", rises)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(usage=__doc__)
    parser.add_argument("task", choices=["typos", "rise"])
    parser.add_argument("texts", type=int)
    parser.add_argument("budgets", type=int, nargs="*", default=[200])
    parser.add_argument("--split", default="test")
    given = parser.parse_args()
    torch.set_num_threads(1)
    task = {"typos": typos, "rise": rise}[given.task]
    task(dam_ibp.load(f"hf:{MODEL}"), given.texts, given.budgets, given.split)
