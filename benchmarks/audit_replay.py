"""Holds the output of an audit to transformers itself, in float64 and one text at a time.

python -m benchmarks.audit_replay MODEL OUT.jsonl [THRESHOLD]

THRESHOLD is the audit's --threshold, if it had one.
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
import transformers

from dam_ibp.models.external.thresholds import thresholds


def main(name, path, threshold=None):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(name, dtype="float64")
    labels = [str(model.config.id2label[index]) for index in range(model.config.num_labels)]
    offsets = {label: np.log(p / (1 - p)) for label, p in thresholds(threshold, labels).items()}

    def logits(texts, output):
        with torch.inference_mode():
            values = model(**tokenizer(*texts.values(), return_tensors="pt")).logits[0].tolist()
        named = dict(zip(labels, values, strict=True))
        return {f"not {output}": 0, output: named[output] - offsets[output]} if output else named

    def confidence(values, label):
        return values[label] - np.logaddexp.reduce([v for k, v in values.items() if k != label])

    errors, replays, rises = [], [], []
    for record in map(json.loads, Path(path).read_bytes().splitlines()):
        texts, label, output = record["texts"], record["prediction"], record["output"]
        full = logits(texts, output)
        errors += [abs(value - record["logits"][each]) for each, value in full.items()]
        if witness := record["witness"]:
            reduced = texts | {record["question"]["side"]: witness["text"]}
            again = confidence(logits(reduced, output), label)
            errors.append(abs(again - witness["confidence"]))
            replays.append(again > confidence(full, label) + 1e-4)
        rises.append(witness["confidence"] - record["confidence"] if witness else 0)
    print(f"the greatest difference is {max(errors):.1e}")
    print(f"{sum(replays)} of {len(replays)} witnesses replay")
    print(", ".join(f"over {x}: {np.mean(np.array(rises) > x):.1%}" for x in (0.5, 2)))
    return int(max(errors) > 1e-3 or not all(replays))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
