"""Holds the verdicts of `evaluate.py --verifier=complete` to every other verifier.

python -m benchmarks.agreement MODEL_DIR OUT.jsonl [PAIRS_FOR_THE_ORACLE]
"""

import json
import random
import sys
from pathlib import Path

import numpy as np

import dam_ibp
from dam_ibp.cli.runtime import start_tensorflow


def main(directory: str, output: str, oracle_pairs: str = "300") -> int:
    start_tensorflow(1)
    model = dam_ibp.load(directory)
    records = [json.loads(line) for line in Path(output).read_bytes().splitlines()]
    random.Random(0).shuffle(records)

    def texts(record: dict) -> tuple[str, str]:
        return " ".join(record["premise_tokens"]), " ".join(record["hypothesis_tokens"])

    def verdicts(verifier: str, some: list[dict]) -> list[str | None]:
        return [result.verdict for result in model.verify(map(texts, some), verifier=verifier)]

    def check(claim: str, holds: list[bool]) -> bool:
        print(f"{claim}: {sum(holds):,} of {len(holds):,}", flush=True)
        return all(holds)

    violated = [record for record in records if record["witness"]]
    replayed = model.predict((r["witness"]["text"], texts(r)[1]) for r in violated)
    ibp, tight = verdicts("ibp", records), verdicts("tight", records)
    short = [record for record in records if len(record["premise_tokens"]) <= 12]
    passed = [
        check(
            "witnesses replay", [replays(*both) for both in zip(violated, replayed, strict=True)]
        ),
        check(
            "proved by ibp, and by tight",
            [t == i for i, t in zip(ibp, tight, strict=True) if i == "proved"],
        ),
        check(
            "proved by tight, and by complete",
            [r["verdict"] == t for r, t in zip(records, tight, strict=True) if t == "proved"],
        ),
        check(
            "at most 12 tokens, the oracle's verdict",
            [r["verdict"] == v for r, v in zip(short, verdicts("oracle", short), strict=True)],
        ),
    ]
    for verifier, count in (("random", 1000), ("beam", 1000), ("oracle", int(oracle_pairs))):
        proved = [record for record in records[:count] if record["verdict"] == "proved"]
        claim = f"proved among {count:,} pairs, and not refuted by {verifier}"
        passed.append(check(claim, [v != "violated" for v in verdicts(verifier, proved)]))
    return int(not all(passed))


def replays(record: dict, result) -> bool:
    logits = dict(result.logits)
    confidence = logits.pop(record["prediction"]) - np.logaddexp.reduce(list(logits.values()))
    return bool(
        abs(confidence - record["witness"]["confidence"]) < 1e-8
        and confidence > record["confidence"] + 1e-4
    )


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
