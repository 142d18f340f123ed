"""The figures of one trained model: a row of the tables."""

import collections
import hashlib
import json
import logging
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

from dam_ibp.data.corpora import Corpus
from dam_ibp.data.examples import Example
from dam_ibp.data.label_names import is_correct
from dam_ibp.data.labels import NLI_LABELS
from dam_ibp.data.listed import ExampleList
from dam_ibp.data.tokenizer import tokenize
from dam_ibp.evaluation.job import Outputs, evaluate
from dam_ibp.evaluation.metrics import Tally
from dam_ibp.files.errors import InputError
from dam_ibp.models.dam import paper_metrics
from dam_ibp.models.dam.classifier import DamClassifier
from dam_ibp.models.dam.training.config import ACCURACY, PAPER_VERIFIED, SATURATED, DamConfig
from dam_ibp.models.dam.training.trainable import encode
from dam_ibp.models.dam.training.validation import Validator
from dam_ibp.verify.options import Options

Record: TypeAlias = dict[str, Any]

SHORT_PREMISE = 12
TIMED_PAIRS = 300
# For models with loose bounds, which would spend any budget in full on most long premises.
_SMALL_BUDGET = 5000

_logger = logging.getLogger(__name__)


class TestSet:
    """A corpus's labelled test pairs in a fixed shuffled order, so any prefix is a fair sample."""

    def __init__(self, dataset: str, data_dir: str | None, sample: int | None) -> None:
        pairs = (pair for pair in Corpus(dataset, "test", data_dir) if pair.label)
        self.pairs = sorted(pairs, key=_digest)
        self.sample = self.pairs[:sample]
        self._hard: set[bytes] = set()
        if dataset == "snli":
            try:
                self._hard = set(map(_digest, Corpus(dataset, "test_hard", data_dir)))
            except InputError as error:
                _logger.warning(f"the hard test set is left out: {error}")

    def figures(self, records: Sequence[Record]) -> Record:
        """Of the records of the first pairs, and of those among them that are hard."""
        pairs = zip(self.pairs, records, strict=False)
        hard = [record for pair, record in pairs if _digest(pair) in self._hard]
        return {
            **tally(records),
            "certified_by_class": certified_by_class(records),
            "hard": tally(hard) if hard else None,
        }


def certified_by_class(records: Sequence[Record]) -> dict[str, float]:
    """Each gold class's part of the certified accuracy. One class may hold all of it."""
    certified = collections.Counter(
        record["label"]
        for record in records
        if record["verdict"] == "proved" and is_correct(record)
    )
    return {label: round(certified[label] / len(records), 6) for label in NLI_LABELS}


def tally(records: Iterable[Record]) -> Record:
    counts, tied = Tally(), 0
    for record in records:
        counts.add(record)
        tied += record["reason"] == "tie" and bool(is_correct(record))
    figures = {**counts.figures(), "correct_ties": tied}
    return {name: round(x, 6) if isinstance(x, float) else x for name, x in figures.items()}


class Measurer:
    """Runs verifiers on one model. Each run is kept in `directory`, and never repeated."""

    def __init__(
        self, classifier: DamClassifier, test: TestSet, directory: Path, threads: int | None
    ) -> None:
        self._classifier, self._test = classifier, test
        self._directory, self._threads = directory, threads

    def bounds(self) -> Record:
        """The interval bound on every pair, with the last layer folded and as the paper has it."""
        test = self._test
        return {
            "ibp": test.figures(self._run("ibp", test.pairs)),
            "ibp_nofold": test.figures(self._run("ibp", test.pairs, fold=False)),
        }

    def by_the_papers_rule(self, table_3: bool) -> Record:
        """The paper's figures on every test pair, and on every short one. `strict` is ours."""
        pairs = self._test.pairs
        _logger.info(f"the paper's figures on {len(pairs):,} pairs")
        passed = paper_metrics.Judge(self._classifier)(pairs, SHORT_PREMISE if table_3 else 0)
        records = self._run("ibp", pairs, fold=False)
        passed["strict"] = np.array([r["verdict"] == "proved" and is_correct(r) for r in records])

        def shares(chosen: np.ndarray, *more: str) -> Record:
            names = (*paper_metrics.FIGURES, "strict", *more)
            found = {name: round(float(passed[name][chosen].mean()), 6) for name in names}
            return {"labelled": int(chosen.sum()), **found}

        short = shares(passed["short"], "oracle") if passed["short"].any() else None
        return {**shares(np.ones(len(pairs), bool)), "short": short}

    def by_the_papers_bound(self) -> Record:
        """Those of the paper's figures that need no search, on every test pair."""
        model, pairs = self._classifier, self._test.pairs
        encoded = encode(pairs, model.labels, model.vectors)
        validate = Validator(model.network.architecture, DamConfig(), encoded)
        found = validate(model.network.get_weights())
        names = {"accuracy": ACCURACY, "verified": PAPER_VERIFIED, "saturated": SATURATED}
        return {"labelled": len(pairs), **{key: round(found[n], 6) for key, n in names.items()}}

    def searches(self, whole: bool, full_budget: bool) -> Record:
        """The costly columns. `whole` gives the complete verifier every pair, not the sample."""
        test = self._test
        budget = Options().method.budget if full_budget else _SMALL_BUDGET
        complete = self._run("complete", test.pairs if whole else test.sample, budget=budget)
        full = self._run("ibp", test.pairs)
        return {
            "beam": test.figures(self._run("beam", test.sample)),
            "complete": {**test.figures(complete), "budget": budget},
            "half_deleted": survival(test.sample, full, lambda pairs: self._run("none", pairs)),
        }

    def short_premises(self) -> Record:
        """Our verifiers on the short premises of the sample, where enumeration is possible."""
        sample = self._test.sample
        short = [at for at, p in enumerate(sample) if len(tokenize(p.texts[0])) <= SHORT_PREMISE]
        ibp, beam = self._run("ibp", self._test.pairs), self._run("beam", sample)
        return {
            "ibp": tally(ibp[at] for at in short),
            "oracle": tally(self._run("oracle", [sample[at] for at in short])),
            "beam": tally(beam[at] for at in short),
        }

    def timings(self) -> Record:
        """Table 2."""
        pairs, figures = self._test.sample[:TIMED_PAIRS], {}
        for verifier in ("none", "ibp", "tight", "beam", "oracle", "complete"):
            records, seconds = self._timed(verifier, pairs)
            figures[verifier] = {**tally(records), "seconds": seconds}
        return figures

    def deletable_shares(self) -> Record:
        """Figure 2: at each percentile, the share of a sentence that can go at no loss."""
        curves = {}
        for side in ("premise", "hypothesis"):
            shares = [
                len((r["shortest_same_confidence"] or {"deleted": []})["deleted"])
                / len(r[f"{side}_tokens"])
                for r in self._run("none", self._test.sample, side=side, shortest=True)
            ]
            curves[side] = np.percentile(shares, range(100, -1, -2)).round(3).tolist()
        return curves

    def _run(self, verifier: str, pairs: Sequence[Example], **options: Any) -> list[Record]:
        return self._timed(verifier, pairs, **options)[0]

    def _timed(
        self, verifier: str, pairs: Sequence[Example], **options: Any
    ) -> tuple[list[Record], float]:
        chosen, source = Options(verifier, **options), ExampleList("test pairs", pairs)
        key = f"{self._classifier.fingerprint()} {source.fingerprint()} {chosen}"
        stem = self._directory / f"{verifier}-{hashlib.sha256(key.encode()).hexdigest()[:12]}"
        output, summary = stem.with_suffix(".jsonl"), stem.with_suffix(".json")
        if not summary.exists():
            _logger.info(f"verifier {verifier} on {len(pairs):,} pairs")
            self._directory.mkdir(parents=True, exist_ok=True)
            outputs = Outputs(str(output), str(summary))
            evaluate(self._classifier, source, chosen, outputs, threads=self._threads)
        records = [json.loads(line) for line in output.read_bytes().splitlines()]
        return records, json.loads(summary.read_bytes())["seconds"]


def survival(
    pairs: Sequence[Example],
    full: Sequence[Record],
    predict: Callable[[list[Example]], list[Record]],
) -> Record:
    """Deletes a random half of each premise, and follows the class predicted on the full pair."""
    random, halved = np.random.default_rng(0), []
    for pair in pairs:
        tokens = tokenize(pair.texts[0], cased=True)
        kept = np.sort(random.permutation(len(tokens))[len(tokens) // 2 :])
        halved.append(pair.with_text(0, " ".join(tokens[at] for at in kept)))
    rows = []
    for before, after in zip(full, predict(halved), strict=False):
        label, logits = before["prediction"], after["logits"]
        probability = np.exp(logits[label] - np.logaddexp.reduce(list(logits.values())))
        rows.append((before["probability"], probability, after["prediction"] == label))
    means = np.mean(rows, 0).round(4).tolist()
    return dict(zip(("probability_before", "probability_after", "same_label"), means, strict=True))


def _digest(pair: Example) -> bytes:
    return hashlib.sha256(json.dumps([tokenize(text) for text in pair.texts]).encode()).digest()
