"""Measures a guarded model on test data, beside its base model and ceilings that know less.

  python benchmarks/guard_frontier.py MODEL VALIDATION_FILE TEST OUT.json [--cache=FOLDER]

TEST is snli, multi_nli (both under DAM_IBP_DATA) or a file. The first row is the model as it is
stored, through the verifier. The others are fitted anew to VALIDATION_FILE, at three proved shares.
The base model reads each file once, and FOLDER keeps its answers. With --figure=OUT.svg it plots.
"""

import argparse
import dataclasses
from pathlib import Path

import numpy as np
from common import nli_folder
from matplotlib.figure import Figure

from dam_ibp.data.corpora import Corpus
from dam_ibp.data.example_file import ExampleFile, ExampleFormat
from dam_ibp.data.examples import hash_examples
from dam_ibp.data.label_names import classes_of
from dam_ibp.data.listed import ExampleList
from dam_ibp.evaluation.job import Outputs, evaluate
from dam_ibp.files import atomic
from dam_ibp.models import storage
from dam_ibp.models.external.answers import remembered_logits
from dam_ibp.models.guarded import fitting
from dam_ibp.models.guarded.ceiling import Ceiling
from dam_ibp.verify.options import Options

SHARES = (0.9, 0.94, 0.98)
SHOWN = ("accuracy", "proved", "certified_accuracy", "confidence_auroc", "nll")
# A flat cap ties with its reductions, so it needs some rise to be allowed.
FLAT_RISE = 1e-3


def read(model, name: str, cache: Path) -> tuple[list, fitting.Sample]:
    if name in ("snli", "multi_nli"):
        examples = list(Corpus(name, "test", nli_folder()))
    else:
        examples = list(ExampleFile(name, ExampleFormat(), model.inputs))
    logits = remembered_logits(model.base, examples, cache / f"{hash_examples(examples)[:16]}.npz")
    gold = [model.labels.index(*classes_of(each.label, model.labels)) for each in examples]
    evidence = model.evidence([example.texts for example in examples])
    return examples, fitting.Sample(logits, *evidence, np.array(gold))


def verified(model, examples: list, logits: np.ndarray) -> dict[str, float]:
    answers = dict(zip((example.texts for example in examples), logits, strict=True))
    model.base.logits = lambda texts: np.array([answers[each] for each in texts])
    summary = evaluate(model, ExampleList("test", examples), Options("ibp"), Outputs())
    return {name: summary[name] for name in ("pairs", *SHOWN)}


def frontier(model, held: fitting.Sample, test: fitting.Sample) -> dict[str, list[dict]]:
    rate, flags = model.ceiling.rate, model.training["flags"]
    shape = flags["sharpness"], flags["short_share"]
    level = Ceiling(rate, *[(0.0,) * len(model.labels)] * 4, model.ceiling.short)
    blind = held._replace(evidence=np.zeros_like(held.evidence))
    makers = {
        "evidence and length": lambda share: fitting.fit(held, rate, share, *shape),
        "class and length": lambda share: fitting.fit(blind, rate, share, *shape),
        "length alone": lambda share: fitting.place(level, held, share),
        "flat cap": lambda share: fitting.place(dataclasses.replace(level, rate=0), held, share),
    }
    return {
        name: [
            {"share": share, **fitting.measure(each, test, 0 if each.rate else FLAT_RISE)}
            for share, each in zip(SHARES, map(make, SHARES), strict=True)
        ]
        for name, make in makers.items()
    }


def plot(results: dict, path: Path) -> None:
    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes = figure.subplots()
    for (name, rows), marker in zip(results["frontier"].items(), "os^D", strict=True):
        points = [(100 * row["certified_accuracy"], row["confidence_auroc"]) for row in rows]
        axes.plot(*zip(*points, strict=True), marker=marker, label=name)
    axes.axhline(results["base"]["confidence_auroc"], color="grey", ls="--", label="base model")
    axes.set(xlabel="Certified accuracy (%)", ylabel="AUROC of the confidence")
    axes.grid(alpha=0.3)
    figure.legend(loc="outside right upper", title="Ceiling", frameon=False)
    figure.savefig(path, metadata={"Date": None})


def main() -> None:
    parser = argparse.ArgumentParser(usage=__doc__)
    for name in ("model", "validation", "test", "output", "--figure"):
        parser.add_argument(name)
    parser.add_argument("--cache", type=Path, default=Path("runs/base_logits"))
    given = parser.parse_args()
    model = storage.load(given.model)
    (_, held), (examples, test) = (
        read(model, n, given.cache) for n in (given.validation, given.test)
    )
    results = {
        "model_sha256": model.fingerprint(),
        "guarded": verified(model, examples, test.logits),
        "base": fitting.quality(test.logits, test),
        "frontier": frontier(model, held, test),
    }
    atomic.write_json(given.output, results)
    if given.figure:
        plot(results, given.figure)
    rows = [(name, results[name]) for name in ("guarded", "base")]
    rows += [(f"{n}, {r['share']}", r) for n, each in results["frontier"].items() for r in each]
    print(f"{'':28}", *SHOWN)
    for name, row in rows:
        print(f"{name:28}", *(f"{row.get(key, np.nan):{len(key)}.4f}" for key in SHOWN))


if __name__ == "__main__":
    main()
