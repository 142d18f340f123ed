"""What `dam-ibp-credal` prints about promises and figures."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dam_ibp.credal.automation.thresholds import Rule
    from dam_ibp.credal.model_dir import TableModel

_SHOWN = 5


def describe_promises(model: "TableModel") -> Iterator[str]:
    """What `fit` promises, the held-out rows behind it, and what stands in the way of more."""
    plan, rules = model.automation.plan, model.automation.in_force
    if not plan or not rules.any_threshold:
        yield from explain_no_automation(model)
        return
    yield f"Promised, all together with {plan.confidence * 100:g}% confidence:"
    yield f"  of the rows automated as a class, {plan.target_accuracy * 100:g}% or more are right;"
    yield "  of a class's true rows, no more than its limit are lost: automated as another."
    if held_out := _count(rules.usual):
        yield f"On the {held_out:,} held-out rows:"
        yield from _describe_rules(model, plan.threshold_by, rules.usual)
    if rules.new_year:
        yield "For a new year, on the latest years' held-out rows, with the year left out:"
        yield from _describe_rules(model, plan.threshold_by, rules.new_year)
        if not any(rule.threshold for rule in rules.new_year):
            yield "If new rows will be of a later year, fit with that column as --time_column."
    yield from _obstacles(model)


def _describe_rules(model: "TableModel", ranking: str, rules: Sequence["Rule"]) -> Iterator[str]:
    return _table(
        ("class", f"from {ranking}", "automated", "wrong", "true rows", "lost", "limit"),
        *(
            (
                name,
                f"{rule.threshold:.6f}" if rule.threshold else "never",
                *(f"{count:,}" for count in (rule.automated, rule.wrong, rule.rows, rule.lost)),
                f"{rule.max_missed * 100:g}%",
            )
            for name, rule in zip(model.class_names, rules, strict=True)
        ),
    )


def explain_no_automation(model: "TableModel") -> Iterator[str]:
    """Yields nothing for a model that has a threshold."""
    if model.overall:
        yield (
            "No row is automated: this model's threshold promised only an overall accuracy, which "
            "can hide that a rare class is lost. Fit again, for a promise for each class."
        )
    elif not model.automation.plan:
        yield "No row is automated, as none was held out to choose a threshold."
    elif not model.automation.in_force.any_threshold:
        yield "No row is automated, as the held-out rows do not support the promises."
        yield from _obstacles(model)


def describe_held(counts: Mapping[str, int]) -> Iterator[str]:
    if parts := [f"{reason} {count:,}" for reason, count in counts.items() if reason and count]:
        yield f"Held for a person: {', '.join(sorted(parts))}."


def describe_summary(summary: Mapping[str, Any]) -> Iterator[str]:
    rows, automated = summary["rows"], summary["automated"]
    yield f"Of {rows:,} rows, {automated:,} are automated ({automated / rows:.1%})."
    yield from describe_held(summary["held"])
    if promises := summary["promises"]:
        yield ""
        yield from _table(
            ("promise", "rows", "errors", "share", "limit", "verdict"), *map(_promise, promises)
        )
    verdicts = {promise["verdict"] for promise in promises}
    if "broken" in verdicts:
        yield "A promise is broken: these rows are unlike the held-out ones. Fit on recent rows."
    elif "unclear" in verdicts:
        yield "Unclear means past the limit, but by no more than chance explains."
    yield ""
    yield from _comparison(summary)
    if automated and (expert := summary["expert"]) and expert["automated"]:
        yield (
            f"On the automated rows, the expert is right on {expert['accuracy_on_automated']:.1%} "
            f"and the network on {expert['model_accuracy_on_automated']:.1%}."
        )
    for kind in ("unlabelled", "skipped"):
        if count := summary[f"{kind}_rows"]:
            yield f"Rows left out as {kind}: {count:,}."
    if "boosting" not in summary["decisions"]:
        yield "To compare with gradient boosting, give the file of past cases as --past."


def _obstacles(model: "TableModel") -> Iterator[str]:
    """Says why a class is never automated, and how many rows that would take."""
    plan, copies = model.automation.plan, model.automation.copies
    assert plan
    usual, new_year = model.automation.in_force
    rules = dict(zip(model.class_names, usual if _count(usual) else new_year or usual, strict=True))
    short = {name: rule for name, rule in rules.items() if rule.rows < rule.rows_needed}
    lines = [
        f'Class "{name}" has too few held-out rows: {rule.rows:,}. To show that at most '
        f"{rule.max_missed * 100:g}% of it is lost needs {rule.rows_needed:,}, or about "
        f"{_in_file(rule.rows_needed, plan.holdout):,} rows of it in the file. Until then no "
        "other class is automated."
        for name, rule in short.items()
    ]
    lines += [
        f'Nothing is automated as "{name}": no threshold is shown to keep the promises. '
        f"That needs {rule.automated_needed:,} or more held-out rows that are surely of it."
        for name, rule in rules.items()
        if not rule.threshold and not short.keys() - {name}
    ]
    lines += [
        f'In a new year no other class than "{name}" is automated. The latest years have '
        f"{rule.rows:,} held-out rows of it, and that needs {rule.rows_needed:,}."
        for name, rule in zip(rules, new_year, strict=False)
        if rule.rows < rule.rows_needed and name not in short
    ]
    yield from lines[:_SHOWN]
    if len(lines) > _SHOWN:
        yield f"The same goes for {len(lines) - _SHOWN} more classes."
    if short or not any(rule.threshold for rule in rules.values()):
        yield "Fit again with more rows, a lower --target_accuracy or a higher --max_missed."
    if copies:
        yield (
            f"Rows that repeat another, and are not counted: {copies:,}. "
            "If they are separate cases, fit with --count_copies."
        )


def _count(rules: Sequence["Rule"]) -> int:
    return sum(rule.rows for rule in rules)


def _in_file(held_out: int, share: float) -> int:
    """So many rows nearly always put `held_out` in a random `share`: two deviations are added."""
    return math.ceil((held_out + 2 * math.sqrt(held_out * (1 - share))) / share)


def _promise(promise: Mapping[str, Any]) -> tuple[str, ...]:
    rows, errors, name = promise["rows"], promise["errors"], promise["class"][:30]
    return (
        f"wrong, of automated {name}"
        if promise["promise"] == "accuracy"
        else f"lost, of true {name}",
        f"{rows:,}",
        f"{errors:,}",
        f"{errors / rows:.1%}" if rows else "-",
        f"{promise['limit'] * 100:g}%",
        promise["verdict"],
    )


def _comparison(summary: Mapping[str, Any]) -> Iterator[str]:
    decisions = summary["decisions"]
    prefixes = ["boosting_" * (name == "boosting") for name in decisions]

    def total(key: str) -> list[float]:
        return [sum(row[key] for row in classes.values()) for classes in decisions.values()]

    def figures(title: str, values: Sequence[float | None]) -> tuple[str, ...]:
        return title, *("-" if value is None else f"{value:.3f}" for value in values)

    yield from _table(
        ("under the same promises", *(f"by {name}" for name in decisions)),
        ("automated", *(f"{count / summary['rows']:.1%}" for count in total("automated"))),
        ("  of them wrong", *(f"{count:,}" for count in total("wrong"))),
        *[("  at a cost of", *(f"{cost:,g}" for cost in total("cost")))] * bool(summary["costs"]),
        figures("accuracy on all rows", [summary[f"{prefix}accuracy"] for prefix in prefixes]),
        figures("ROC AUC", [summary[f"{prefix}roc_auc"] for prefix in prefixes]),
    )


def _table(*rows: Sequence[str]) -> Iterator[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for first, *others in rows:
        cells = (cell.rjust(width) for cell, width in zip(others, widths[1:], strict=True))
        yield "  ".join([first.ljust(widths[0]), *cells])
