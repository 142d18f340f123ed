"""How often the sentences that a prediction rests on include one that people marked.

DAM_IBP_DATA=DIR python -m benchmarks.evidence MODEL OUT.jsonl [PASSAGES_FOR_BRUTE_FORCE]

OUT.jsonl is from `--unit=sentence --explain` on marked/wice_validation.tsv. Brute force takes the
passages whose first 7 sentences are shortest, and transformers itself runs every subset of those.
"""

import collections
import csv
import functools
import json
import math
import os
import sys
from pathlib import Path

import numpy as np
import torch
import transformers

import dam_ibp
from dam_ibp.data.sentences import Sentences
from tests import reference


def marked_units(record, row):
    """Marks our sentences that overlap a supporting one, as the corpus splits in its own way."""
    spans = [tuple(map(int, span.split(":"))) for span in row["sentence_spans"].split()]
    supporting, end, marks = [spans[int(at)] for at in row["supporting"].split()], 0, []
    for unit in record["premise_tokens"]:
        start = row["premise"].index(unit, end)
        end = start + len(unit)
        marks.append(any(start < last and first < end for first, last in supporting))
    return np.array(marks)


def overlap(model, records, rows):
    totals = collections.defaultdict(collections.Counter)
    for record in records:
        row, kept = rows[record["row"]], record["explanation"]["kept"]
        marks = marked_units(record, row)
        if not (marks.any() and kept):
            totals["left out"]["no marks" if kept else "empty"] += 1
            continue
        alone = model.predict([(unit, row["hypothesis"]) for unit in record["premise_tokens"]])
        odds = [
            each.logits["entailment"] - np.logaddexp.reduce([*each.logits.values()])
            for each in alone
        ]
        ranked = np.argsort(odds)[::-1]
        missed = math.comb(int((~marks).sum()), len(kept)) / math.comb(len(marks), len(kept))
        for group in ("all", record["prediction"]):
            totals[group].update(
                claims=1,
                size=len(kept),
                ours=int(marks[kept].any()),
                as_many_at_random=1 - missed,
                as_many_most_entailing=int(marks[ranked[: len(kept)]].any()),
                one_at_random=marks.mean(),
                the_most_entailing=int(marks[ranked[0]]),
            )
    for group, total in totals.items():
        claims = total.pop("claims", 1)
        print(
            group,
            claims,
            {name: round(float(n) / claims, 3) for name, n in total.items()},
            flush=True,
        )


def brute_force(model, name, rows, passages):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    plain = transformers.AutoModelForSequenceClassification.from_pretrained(name)

    @torch.inference_mode()
    def logits(hypothesis, sentences):
        inputs = tokenizer([" ".join(sentences)], [hypothesis], return_tensors="pt")
        return plain(**inputs).logits[0].double().numpy()

    counts = collections.Counter()
    starts = [(Sentences(row["premise"]).units[:7], row["hypothesis"]) for row in rows]
    pairs = [(" ".join(units), claim) for units, claim in starts if len(units) == 7]
    for passage, claim in sorted(pairs, key=lambda pair: len("".join(pair)))[:passages]:
        options = {"unit": "sentence", "property": "label", "explain": True}
        [result] = model.verify([(passage, claim)], **options)
        units = result.premise_tokens
        margins = reference.margins(functools.partial(logits, claim), units)
        counts.update(["passages", *reference.label_faults(result, margins, [False] * len(units))])
    print(f"brute force: {dict(counts)}")


def main(name, output, passages="20"):
    torch.set_num_threads(1)
    with Path(os.environ["DAM_IBP_DATA"], "marked/wice_validation.tsv").open(
        encoding="utf-8"
    ) as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    model = dam_ibp.load(f"hf:{name}")
    records = [json.loads(line) for line in Path(output).read_bytes().splitlines()]
    overlap(model, records, rows)
    brute_force(model, name, rows, int(passages))


if __name__ == "__main__":
    main(*sys.argv[1:])
