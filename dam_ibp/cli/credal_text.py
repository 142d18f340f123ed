"""What `dam-ibp-credal` prints about promises and figures."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from dam_ibp.credal.automation.calibration import Period
    from dam_ibp.credal.model_dir import TableModel

_SHOWN = 5
_PROMISE = ("promise", "rows", "errors", "share", "limit", "verdict")


def describe_promises(model: "TableModel") -> Iterator[str]:
    """What `fit` promises, the held-out rows behind it, and what stands in the way of more."""
    plan, rules = model.automation.plan, model.automation.in_force
    yield from _describe_backtest(model.automation.backtest)
    if not plan or not any(rule.threshold for rule in rules):
        yield from explain_no_automation(model)
        return
    yield f"Promised, all together with {plan.confidence * 100:g}% confidence:"
    yield f"  of the rows automated as a class, {plan.target_accuracy * 100:g}% or more are right;"
    yield "  of a class's true rows, no more than its limit are lost: automated as another."
    yield model.automation.condition
    yield f"On the {sum(rule.rows for rule in rules):,} held-out rows that were tested:"
    yield from _table(
        ("class", f"from {plan.threshold_by}", "automated", "wrong", "true rows", "lost", "limit"),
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
    yield from _obstacles(model)


def _describe_backtest(periods: Sequence["Period"]) -> Iterator[str]:
    """Shows the promise that fared worst in each period."""
    from dam_ibp.files.grid import as_cell

    def badness(promise: Mapping[str, Any]) -> tuple[bool, float, int]:
        share = promise["errors"] / max(promise["rows"], 1)
        return promise["verdict"] == "broken", share / promise["limit"], promise["rows"]

    lines = []
    for first, last, promises in periods:
        title = as_cell(first) + f" to {as_cell(last)}" * int(first != last)
        rows = {"accuracy": 0, "missed": 0}
        for promise in promises:
            rows[promise["promise"]] += promise["rows"]
        worst = _promise(max(promises, key=badness))
        lines.append((title, f"{rows['accuracy'] / rows['missed']:.1%}", *worst))
    if lines:
        yield "How the thresholds would have fared on the held-out rows, period by period:"
        yield from _table(("period", "automated", "worst promise", *_PROMISE[1:]), *lines)


def explain_no_automation(model: "TableModel") -> Iterator[str]:
    """Yields nothing for a model that has a threshold."""
    if model.outdated:
        yield f"No row is automated: this model's thresholds {model.outdated}. Fit again."
    elif not model.automation.plan:
        yield "No row is automated, as none was held out to choose a threshold."
    elif not any(rule.threshold for rule in model.automation.in_force):
        yield "No row is automated, as the held-out rows do not support the promises."
        yield from _obstacles(model)


def describe_held(counts: Mapping[str, int]) -> Iterator[str]:
    if parts := [f"{reason} {count:,}" for reason, count in counts.items() if reason and count]:
        yield f"Held for a person: {', '.join(sorted(parts))}."
    if counts.get("new_year"):
        yield (
            "No promise covers a year that the past rows lacked. To automate such rows on an "
            "estimate, fit with the year as --time_column or, beside a finer one, in --drop."
        )


def describe_summary(summary: Mapping[str, Any]) -> Iterator[str]:
    rows, automated = summary["rows"], summary["automated"]
    yield f"Of {rows:,} rows, {automated:,} are automated ({automated / rows:.1%})."
    yield from describe_held(summary["held"])
    if promises := summary["promises"]:
        yield ""
        yield from _table(_PROMISE, *map(_promise, promises))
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
    """Says why a class is never automated."""
    lines = model.automation.obstacles
    yield from lines[:_SHOWN]
    if len(lines) > _SHOWN:
        yield f"Nor is anything automated as {len(lines) - _SHOWN} more classes."
    if not any(rule.threshold for rule in model.automation.in_force):
        yield (
            "Fit again with more rows or more recent ones, a lower --target_accuracy or a higher "
            "--max_missed. If one column makes many rows unfamiliar, --drop it."
        )
    if copies := model.automation.copies:
        yield (
            f"Rows that repeat another, and are not counted: {copies:,}. "
            "If they are separate cases, fit with --count_copies."
        )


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
