"""A user's program, written against release 0.1.0 and through its public names alone.

Each part runs in an empty working directory and returns what it saw. `saved/released_outputs.json`
holds what that release gave. Never regenerate it, nor edit a part to suit a later release.
"""

import csv
import gzip
import json
import shutil
from importlib.metadata import EntryPoint
from pathlib import Path

import keras
import numpy as np
import pandas as pd
import pytest

import dam_ibp
from dam_ibp import credal, layers

SAVED = Path(__file__).parent / "saved"
MODEL = SAVED / "model_v1"
PAIRS = [("the big old cat runs", "a cat runs"), ("the man is not wet", "a man sleeps")]
RESULT_FIELDS = (
    *("row", "id", "premise_tokens", "hypothesis_tokens", "label", "prediction", "logits"),
    *("probability", "confidence", "verdict", "reason", "upper_bound"),
)
WITNESS_FIELDS = ("witness", "shortest_same_confidence", "shortest_same_label")


def command(name, *flags):
    """Runs what the installed `dam-ibp-NAME` does."""
    main = EntryPoint(name, f"dam_ibp.cli.{name}:main", "console_scripts").load()
    return main([word for flag in flags for word in flag.split()])


def read_json(path, *without):
    return {k: v for k, v in json.loads(Path(path).read_text()).items() if k not in without}


def read_lines(path):
    return [json.loads(line) for line in Path(path).read_text().splitlines()]


def fields(result):
    assert isinstance(result, dam_ibp.Result)
    seen = {name: getattr(result, name) for name in RESULT_FIELDS}
    for name in WITNESS_FIELDS:
        found = getattr(result, name)
        assert found is None or isinstance(found, dam_ibp.Witness)
        seen[name] = found and [found.text, found.deleted, found.confidence]
    return seen


def python_api():
    model = dam_ibp.load(directory=MODEL)
    assert isinstance(model, dam_ibp.Model)
    with pytest.raises(ValueError) as caught:
        model.verify(PAIRS, side="neither")
    assert isinstance(caught.value, dam_ibp.InputError)
    options = {"max_deletions": 2, "protect": ["not"], "tolerance": 1e-3, "budget": 500, "seed": 1}
    complete = model.verify(PAIRS, verifier="complete", side="premise", shortest=True, **options)
    bound = model.verify(pairs=PAIRS, verifier="ibp", side="hypothesis", fold=False)
    # How far a search must go to prove a pair is its own affair, and so is the bound it ends with.
    return {
        "labels": model.labels,
        "predict": [fields(result) for result in model.predict(pairs=PAIRS)],
        "complete": [fields(result) | {"upper_bound": None} for result in complete],
        "ibp": [result.to_record() for result in bound],
    }


def search():
    def hedging(pairs):
        return [[2.0 - premise.split().count("maybe"), 0.0] for premise, _ in pairs]

    def odds(pairs):
        return np.exp(hedging(pairs)) / np.exp(hedging(pairs)).sum(1, keepdims=True)

    pairs = [("It is maybe raining", "It is wet")]
    options = {"max_deletions": 1, "budget": 50, "seed": 0}
    found = [
        *dam_ibp.search(hedging, pairs, labels=["yes", "no"], **options),
        *dam_ibp.search(odds, pairs, probabilities=True, verifier="oracle", **options),
        *dam_ibp.search(function=hedging, pairs=pairs, verifier="random", **options),
    ]
    return [fields(result) for result in found]


def keras_layers():
    words, mask = keras.Input((None, 3)), keras.Input((None,), dtype="bool")
    pooled = layers.DeletionSum(null=False, nonnegative=False)(words, mask, max_deletions=2)
    hidden = layers.IntervalDense(4, use_bias=True, kernel_initializer="ones")(pooled)
    hidden = layers.IntervalDropout(rate=0.5, shared_axes=(), seed=0)(hidden)
    last = layers.IntervalDense(units=2, kernel_initializer="ones", bias_initializer="ones")
    logits = last(layers.IntervalSoftplus()(hidden))
    model = keras.Model([words, mask], [logits.nominal, logits.lower, logits.upper])
    model.save("bag.keras")

    values = np.sin(np.arange(12, dtype="float32")).reshape(1, 4, 3)
    real = np.array([[True, True, True, False]])
    box = layers.DeletionAttention(null=True)(
        values[:, :2] @ values.transpose(0, 2, 1),
        values=values,
        mask=real,
        protected=np.array([[False, False, True, False]]),
        max_deletions=1,
    )
    nominal, lower, upper = box
    again = layers.Interval(nominal=box[0], lower=lower, upper=box[-1])._replace(nominal=nominal)
    assert isinstance(box, tuple) and len(box[1:]) == 2 and box._asdict()["upper"] is upper
    return {
        "bag": np.array(keras.models.load_model("bag.keras")([values, real])),
        "attention": np.array(box),
        "sum": np.array(layers.IntervalSum()(again, mask=real[:, :2])),
        "plain": np.array(layers.IntervalSum()(values, real)),
    }


def evaluate_command():
    header, *rows = (SAVED / "pairs.csv").read_text().splitlines()[:13]
    lines = ["key,p,h,gold", *(f"k{n},{row}" for n, row in enumerate(rows)), "k,,empty,neutral"]
    Path("in.csv").write_text("\n".join(lines))
    assert header == "premise,hypothesis,label"
    flags = (
        f"--model_dir={MODEL} --input=in.csv --premise_column=p --hypothesis_column=h",
        "--label_column=gold --id_column=key --labels=entailment,neutral,contradiction",
        "--skip_bad_rows --verifier=tight --side=premise --max_deletions=1 --protect=the",
        "--tolerance=0.001 --budget=9 --nofold --seed=3 --noshortest --threads=1",
        "--output=out.jsonl --summary=summary.json --report=report.html",
    )
    code = command("evaluate", *flags, "--min_certified_accuracy=1")
    assert "<html" in Path("report.html").read_text()
    assert read_json("summary.json")["seconds"] >= 0
    return {
        "codes": [code, command("evaluate", "--verifer=ibp"), command("evaluate", "--input=no")],
        "output": read_lines("out.jsonl"),
        "summary": read_json("summary.json", "seconds"),
    }


JOURNAL_FLAGS = f"--model_dir={MODEL} --input=many.csv --verifier=ibp --output=out.jsonl"


def write_many_pairs():
    """A block of the journal, which is 2,048 pairs, and a few more."""
    header, *rows = (SAVED / "pairs.csv").read_text().splitlines()
    Path("many.csv").write_text("\n".join([header, *(rows[:4] * 512), *rows[4:10]]) + "\n")


def killed_evaluation():
    write_many_pairs()
    journal = gzip.decompress((SAVED / "journal_v1.gz").read_bytes())
    # A mark shows that the finished rows are taken from the journal, and not verified again.
    Path(".out.jsonl.journal").write_bytes(journal.replace(b'"id": null', b'"id": "kept"', 1))
    assert command("evaluate", JOURNAL_FLAGS, "--summary=summary.json") == 0
    records = read_lines("out.jsonl")
    return {"ends": records[:2] + records[-7:], "summary": read_json("summary.json", "seconds")}


RUN_FLAGS = (
    f"--train_file={SAVED / 'pairs.csv'} --model_dir=run --embeddings=random --units=4",
    "--batch_size=16 --method=ibp --steps=30 --warmup_steps=10 --validate_every=10 --threads=1",
)


def interrupted_run():
    """It stopped at step 10 of the 20 that follow the warm-up."""
    shutil.copytree(SAVED / "run_v1", "run")
    assert command("train", *RUN_FLAGS) == 0
    training = read_json("run/model.json")["training"]
    return {
        "training": {name: training[name] for name in training if "seconds" not in name},
        "logits": [result.logits for result in dam_ibp.load("run").predict(PAIRS)],
    }


def loans(count):
    row = np.arange(count)
    table = pd.DataFrame({"amount": row * 37 % 101 * 1.5, "owner": np.where(row % 3, "yes", "no")})
    return table, np.where((table["amount"] > 70) ^ (row % 29 == 0), "bad", "good")


def credal_classifier():
    table, labels = loans(300)
    model = credal.CredalClassifier(
        types={"owner": "categorical"},
        costs=[[0, 2], [1, 0]],
        leaves="histogram",
        gaussian_radius=0.0,
        max_bins=8,
        min_rows=200,
        max_clusters=4,
        smoothing=30.0,
        tuning_steps=0,
        penalty=8.0,
        random_state=0,
    ).fit(table, labels)
    credal.save(model, "saved")
    model, some = credal.load("saved"), table[:3]
    bounds = model.probability_bounds(some, epsilon=0.01)
    assert isinstance(bounds, credal.Bounds) and model.network_.exact and len(model.columns_) == 2
    threshold = credal.choose_threshold(
        robustness=model.robustness(table),
        correct=model.predict(table) == labels,
        target_accuracy=0.8,
        confidence=0.9,
    )
    assert isinstance(threshold, credal.Threshold)
    names = "robustness target_accuracy confidence held_out selected correct accuracy_bound"
    return {
        "classes": model.classes_,
        "probabilities": [model.predict_proba(some), model.predict_log_proba(some), *bounds],
        "credal_set": model.credal_set(some, epsilon=0.3),
        "decisions": model.decider_.decide(model.evidence(some)),
        "threshold": {name: getattr(threshold, name) for name in names.split()},
        "automates": threshold.automates([0.0, 1.0]),
    }


def credal_network():
    first = credal.Product(
        [credal.Indicator(variable=0, value=0), credal.Gaussian(1, mean=0, std=1, radius=0.1)]
    )
    second = credal.Product(
        children=[
            credal.Categorical(0, weights=credal.Vertices(points=[[0.1, 0.9], [0.2, 0.8]])),
            credal.Histogram(1, edges=[-1, 0, 2], weights=credal.contaminated([0.4, 0.6], 0.1)),
        ]
    )
    weights = credal.Intervals(lower=[0.3, 0.5], upper=[0.5, 0.7])
    network = credal.Network(root=credal.Sum([first, second], weights=weights))
    decider = credal.Decider(network, variable=0, costs=[[0, 1], [2, 0]])
    rows = [[np.nan, 0.5], [np.nan, -0.5]]
    return [
        network.exact,
        network.log_probability(rows),
        network.log_probability_bounds(rows, epsilon=0.1).lower,
        network.log_conditional(rows, variable=0),
        network.conditional_bounds(rows, variable=0, epsilon=0.1).upper,
        network.expectation_bounds(rows, variable=0, utility=[1, -1], epsilon=0.1),
        decider.decide(rows),
        decider.dominance(rows, epsilon=0.05),
        decider.credal_set(rows, epsilon=0.05),
        decider.robustness(rows),
    ]


def credal_command():
    table, labels = loans(300)
    keys = [f"k{row}" for row in table.index]
    table = table.assign(risk=labels, expert=np.roll(labels, 1), key=keys, note="x")
    table.to_csv("past.csv", index=False)
    table[:40].to_csv("new.csv", index=False)
    fit = (
        "fit --input=past.csv --label=risk --model_dir=model --id_column=key --drop=note",
        "--expert_column=expert --categorical=owner --continuous=amount --missing=? --costs=bad:2",
        "--target_accuracy=0.7 --confidence=0.9 --holdout=0.3 --seed=1 --leaves=gaussian",
        "--gaussian_radius=0.01 --tuning_steps=0 --penalty=8 --skip_bad_rows",
    )
    new = "--model_dir=model --input=new.csv"
    assert command("credal", *fit) == 0
    assert command("credal", "score", new, "--output=scores.csv --epsilon=0.2") == 0
    assert command("credal", "evaluate", new, "--summary=summary.json") == 0
    with Path("scores.csv").open(newline="", encoding="utf-8-sig") as file:
        scores = list(csv.DictReader(file))[:4]
    for row in scores:
        row |= {name: float(row[name]) for name in ("probability", "robustness")}
    return {"scores": scores, "summary fields": dict.fromkeys(read_json("summary.json"), True)}


PARTS = (
    python_api,
    search,
    keras_layers,
    evaluate_command,
    killed_evaluation,
    interrupted_run,
    credal_classifier,
    credal_network,
    credal_command,
)


def as_json(value):
    return json.loads(json.dumps(value, default=lambda array: array.tolist()))
