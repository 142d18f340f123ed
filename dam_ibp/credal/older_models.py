"""Brings a model file of version 1, 2 or 3 up to date, without changing its scores.

Its thresholds are kept only if the way in which they were chosen was sound.
"""

from typing import Any

_COUNTS = ("threshold", "max_missed", "automated", "wrong", "rows", "lost")


def upgrade(record: dict[str, Any]) -> dict[str, Any]:
    columns = record["classifier"]["columns"]
    steps = [column.pop("step", 0) for column in columns]
    if overall := record.get("threshold"):
        outdated = "promised only an overall accuracy, which can hide that a rare class is lost"
        return record | {"epsilon": overall.get("robustness"), "outdated": outdated}
    if not (promises := record.pop("promises", None)):
        return record
    plan, rules = promises["plan"], promises["rules"]
    if plan["threshold_by"] == "robustness":
        levels = (rule["threshold"] for each in rules["robustness"].values() for rule in each)
        record["epsilon"] = min(filter(None, levels), default=0)
    if record["roles"]["time"]:
        return record | {"outdated": "counted the latest rows that could not be automated as safe"}
    held_out = sum(rule["rows"] for rule in rules["probability"]["usual"])
    training = held_out * (1 - plan["holdout"]) / plan["holdout"]
    for column, step in zip(columns, steps, strict=True):
        # `step` was the mean distance between neighbouring values, so this counts the values.
        values = column["whole"] and (column["limits"][1] - column["limits"][0]) / step + 1
        if values >= 0.98 * training > 0 and not column["unit"]:
            return record | {"outdated": f'may count copies, hidden by the id "{column["name"]}"'}
    for name, each in rules.items():
        rules[name] = [{key: rule[key] for key in _COUNTS} for rule in each["usual"]]
    return record | {"promises": promises | {"dated": False, "held_out": None}}
