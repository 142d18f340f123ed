"""One record as a few named lines, which a terminal and a notebook both show."""

from collections.abc import Mapping
from typing import Any

from dam_ibp.report import marks, wording
from dam_ibp.report.counts import is_right
from dam_ibp.report.marks import Span
from dam_ibp.verify.results import size_of


def lines(record: Mapping[str, Any], side: str) -> dict[str, list[Span]]:
    """Nothing is escaped yet. A verdict is marked as itself, or as "wrong" if proved but wrong."""
    found = {} if record.get("id") is None else {"id": [Span(str(record["id"]))]}
    found |= {name: [Span(text)] for name, text in marks.texts(record).items()}
    sure = (
        f"probability {_number(record['probability'])}, confidence {_number(record['confidence'])}"
    )
    found["prediction"] = [Span(str(record["prediction"]), "strong"), Span(f" ({sure})")]
    if record.get("base_probability") is not None:
        found["base model"] = [Span(f"probability {_number(record['base_probability'])}")]
    if record.get("label") is not None:
        found["label"] = [Span(str(record["label"]))]
    if verdict := record.get("verdict"):
        is_wrong = verdict == "proved" and is_right(record) is False
        named = Span("proved but wrong", "wrong") if is_wrong else Span(verdict, verdict)
        found["verdict"] = [named, Span(f": {_why(record)}")]
    if witness := record.get("witness"):
        found["witness"] = marks.edited(record, side, witness)
        if not witness["deleted"]:
            found["reads as"] = [Span(witness["text"])]
    if record.get("radius") is not None:
        found["radius"] = [Span(_radius(record))]
    if explanation := record.get("explanation"):
        kept = " ... ".join(span.text for span in marks.explained(record, side) if span.mark)
        name, mark = ("rests on", "strong") if explanation["sufficient"] else ("guess", "guessed")
        standing = Span(f" ({wording.standing(explanation)})")
        found[name] = [Span(kept or f"no part of the {side}", mark), standing]
    old = record.get("baseline", {})
    if changes := [old[name] for name in ("change", "gain") if old.get(name)]:
        found["baseline"] = [Span("; ".join([str(old["prediction"]), *changes]))]
    return found


def _why(record: Mapping[str, Any]) -> str:
    asked = wording.question(record)
    verb, harmed = wording.harm(asked)
    if witness := record.get("witness"):
        doing = wording.doing(asked, size_of(witness))
        if asked["property"] == "label":
            sure = f" (probability {_number(witness.get('probability'))})"
            after = f"{witness['prediction']}{sure * bool(asked['abstain_below'])}"
            return f"{doing} changes the label to {after}"
        rise = wording.rise(record["confidence"], witness["confidence"])
        return f"{doing} raises the confidence {rise}"
    reason = wording.reason(str(record["reason"]), asked)
    if record["verdict"] == "proved":
        return f"no {wording.allowed(asked)} {verb}s {harmed} ({reason})"
    return f"a {wording.allowed(asked)} may {verb} {harmed} ({reason})"


def _radius(record: Mapping[str, Any]) -> str:
    radius = record["radius"]
    if not record["radius_exact"]:
        return f"{radius:,} or more"
    if record["witness"]:
        return f"{radius:,} (exact)"
    verb = "take" if wording.question(record)["max_edits"] else "lose"
    return f"{radius:,} (all that it can {verb})"


def _number(value: float | None) -> str:
    return "unknown" if value is None else f"{value:.3f}"
