"""Holds the output of an audit to transformers itself, in float64 and one text at a time.

python -m benchmarks.audit_replay MODEL OUT.jsonl
"""

import json
import sys
from pathlib import Path

import numpy as np
import torch
import transformers


def main(name, output):
    tokenizer = transformers.AutoTokenizer.from_pretrained(name)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(name, dtype="float64")
    labels = model.config.id2label

    def logits(texts):
        with torch.inference_mode():
            values = model(**tokenizer(*texts, return_tensors="pt")).logits[0].tolist()
        return {labels[index]: value for index, value in enumerate(values)}

    def confidence(values, label):
        return values[label] - np.logaddexp.reduce([v for k, v in values.items() if k != label])

    errors, replays, rises = [], [], []
    for record in map(json.loads, Path(output).read_bytes().splitlines()):
        first, *rest = record["texts"].values()
        full, label = logits([first, *rest]), record["prediction"]
        errors += [abs(value - record["logits"][each]) for each, value in full.items()]
        if witness := record["witness"]:
            again = confidence(logits([witness["text"], *rest]), label)
            errors.append(abs(again - witness["confidence"]))
            replays.append(again > confidence(full, label) + 1e-4)
        rises.append(witness["confidence"] - record["confidence"] if witness else 0)
    print(f"the greatest difference is {max(errors):.1e}")
    print(f"{sum(replays)} of {len(replays)} witnesses replay")
    print(", ".join(f"over {x}: {np.mean(np.array(rises) > x):.1%}" for x in (0.5, 2)))
    return int(max(errors) > 1e-3 or not all(replays))


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
