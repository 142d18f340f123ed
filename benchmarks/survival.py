"""How often an NLI model's label survives the loss of its evidence, and how it reads small edits.

DAM_IBP_DATA=DIR python -m benchmarks.survival [--split=test] [MODEL ...]

Without a MODEL it measures the shipped networks. A share counts among the entailments or the
contradictions that the model gets right. The marked words are those of e-SNLI (Camburu et al.
2018), on validation pairs. The templates of the edits and their labels were written by a language
model. None has a negation, an auxiliary verb or a number word that a teacher's edits are made of.
"""

import argparse
import csv
import itertools
import random
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np

import dam_ibp
from benchmarks.common import nli_folder
from dam_ibp.data.tokenizer import tokenize
from dam_ibp.teaching import sentence

ENTAILMENT, NEUTRAL, CONTRADICTION = "entailment", "neutral", "contradiction"
# A premise, a hypothesis and a label.
Row = tuple[str, str, str]

FUNCTION_WORDS = (
    *("a", "an", "the", "this", "that", "some", "it", "its", "he", "his", "she", "her", "they"),
    *("their", "who", "there", "is", "are", "was", "be", "has", "have", "and", "or", "but", "as"),
    *("while", "of", "in", "on", "at", "to", "by", "for", "from", "with", "into", "over", ".", ","),
)
WORKERS = ("baker", "nurse", "pilot", "tailor", "farmer", "judge")
HABITS = ("locks the gate", "drinks cocoa", "reads the gazette", "waters the ferns")
BELONGINGS = ("an umbrella", "a ladder", "a passport")
# A frame, a word, its opposite, and a word that means the same.
OPPOSITES = (
    ("The corridor looked {}", "wide", "narrow", "broad"),
    ("The suitcase felt {}", "heavy", "light", "weighty"),
    ("The cellar stayed {}", "damp", "dry", "moist"),
    ("The clerk seemed {}", "rude", "polite", "impolite"),
    ("The parcel arrived {}", "late", "early", "belatedly"),
    ("The landlord grew {}", "rich", "poor", "wealthy"),
    ("The library stayed {}", "quiet", "noisy", "silent"),
    ("The puzzle proved {}", "hard", "easy", "difficult"),
    ("The mayor {} the offer", "rejected", "accepted", "refused"),
    ("The rent {}", "rose", "fell", "increased"),
    ("The concert {}", "began", "ended", "started"),
    ("The cousins {} the cottage", "bought", "sold", "purchased"),
)
TIMES = ("on Monday", "last winter")
COUNTS = (("eleven", "11"), ("twelve", "12"), ("fifteen", "15"), ("twenty", "20"), ("forty", "40"))
COUNTED = ("The crate holds exactly {} jars.", "Exactly {} guests signed the register.")
# A frame, a kind of thing, and things of that kind.
THINGS = (
    ("The porter spotted {} behind the depot.", "a bird", ("a sparrow", "an owl", "a pigeon")),
    ("The widow planted {} by the porch.", "a tree", ("an oak", "a birch", "a willow")),
    ("The plumber borrowed {} from us.", "a tool", ("a hammer", "a wrench", "a chisel")),
    ("The bride pinned {} to her veil.", "a flower", ("a tulip", "a daisy", "an orchid")),
    ("The lodger found {} in the jar.", "an insect", ("a beetle", "a wasp", "a moth")),
    ("The sailor hooked {} at dawn.", "a fish", ("a trout", "a salmon", "a herring")),
)


def negation() -> Iterator[Row]:
    for worker, habit in itertools.product(WORKERS[:3], HABITS):
        does, never = f"The {worker} {habit}.", f"The {worker} never {habit}."
        yield does, never, CONTRADICTION
        yield never, does, CONTRADICTION
        yield does, f"Nobody {habit}.", CONTRADICTION
        yield f"Nobody {habit}.", never, ENTAILMENT
        yield does, f"Somebody {habit}.", ENTAILMENT
    for worker, thing in itertools.product(WORKERS[3:], BELONGINGS):
        without = f"The {worker} left without {thing}."
        yield f"The {worker} left with {thing}.", without, CONTRADICTION
        yield without, f"The {worker} left.", ENTAILMENT


def antonyms() -> Iterator[Row]:
    for (frame, *words), time in itertools.product(OPPOSITES, TIMES):
        first, opposite, same = (f"{frame.format(word)} {time}." for word in words)
        yield first, opposite, CONTRADICTION
        yield opposite, first, CONTRADICTION
        yield first, same, ENTAILMENT


def numbers() -> Iterator[Row]:
    for frame in COUNTED:
        for (first, _), (second, _) in itertools.permutations(COUNTS, 2):
            yield frame.format(first), frame.format(second), CONTRADICTION
        for spellings in COUNTS:
            for first, second in itertools.permutations(spellings):
                yield frame.format(first), frame.format(second), ENTAILMENT


def kinds_of_things() -> Iterator[Row]:
    for frame, kind, things in THINGS:
        for thing, other in itertools.pairwise((*things, things[0])):
            yield frame.format(thing), frame.format(kind), ENTAILMENT
            yield frame.format(kind), frame.format(thing), NEUTRAL
            yield frame.format(thing), frame.format(other), CONTRADICTION


def swapped_roles() -> Iterator[Row]:
    for first, second in itertools.pairwise((*WORKERS, WORKERS[0])):
        for verbs, label in (
            (("outlived", "arrived before", "weighs more than", "sits behind"), CONTRADICTION),
            (("married", "met", "lives near", "shook hands with"), ENTAILMENT),
        ):
            for verb in verbs:
                yield (
                    f"The {first} {verb} the {second}.",
                    f"The {second} {verb} the {first}.",
                    label,
                )


KINDS = (negation, antonyms, numbers, kinds_of_things, swapped_roles)


def read(path: Path) -> list[list[str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file, delimiter="\t", quoting=csv.QUOTE_NONE))[1:]


def without_evidence(split: str) -> dict[str, tuple[list[Row], list[str]]]:
    """For each way to lose the evidence: the pairs, and what becomes of each premise."""
    rows, draw = read(nli_folder() / f"snli_{split}.tsv"), random.Random(0).choice
    foreign = read(nli_folder() / "mnli_validation_matched.tsv")
    marked = read(nli_folder().with_name("marked") / "esnli_validation.tsv")

    def function_words(premise: str) -> str:
        return " ".join(word for word in tokenize(premise) if word in FUNCTION_WORDS) or "."

    def unmarked(premise: str, marks: str) -> str:
        gone = {int(at) for at in marks.replace("|", ",").split(",") if at}
        return " ".join(word for at, word in enumerate(premise.split()) if at not in gone) or "."

    return {
        "One function word": (rows, [draw(FUNCTION_WORDS) for _ in rows]),
        "Its function words": (rows, [function_words(row[0]) for row in rows]),
        "Another SNLI premise": (rows, [draw(rows)[0] for _ in rows]),
        "A MultiNLI premise": (rows, [draw(foreign)[0] for _ in rows]),
        "All but the marked words": (marked, [unmarked(row[0], row[3]) for row in marked]),
    }


def right(model: dam_ibp.Model, rows: list[Row]) -> np.ndarray:
    results = model.predict([tuple(row[:2]) for row in rows])
    return np.array([each.prediction.lower() for each in results]) == [row[2] for row in rows]


def survival(model: dam_ibp.Model, rows: list[Row], premises: list[str]) -> str:
    """Of the entailments, and of the contradictions."""
    shares = []
    for label in (ENTAILMENT, CONTRADICTION):
        own = [at for at, row in enumerate(rows) if row[2] == label]
        own = list(itertools.compress(own, right(model, [rows[at] for at in own])))
        shares.append(right(model, [(premises[at], *rows[at][1:3]) for at in own]).mean())
    return ", ".join(f"{share:.1%}" for share in shares)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    networks = "shipped_taught", "shipped_taught_v1", "shipped", "shipped_ibp"
    parser.add_argument("models", nargs="*", default=networks)
    parser.add_argument("--split", default="test", choices=("validation", "test"))
    arguments = parser.parse_args()
    models = [dam_ibp.load(name) for name in arguments.models]

    edits = {kind.__name__.replace("_", " "): list(kind()) for kind in KINDS}
    edits["all"] = [row for rows in edits.values() for row in rows]
    named = {*sentence.AUXILIARIES, *sentence.NEGATIONS, *sentence.NUMBERS, "no"}
    if shared := named & {token for row in edits["all"] for token in tokenize(" ".join(row[:2]))}:
        sys.exit(f"The training edits are built from these words too: {', '.join(sorted(shared))}")

    def show(*cells: str) -> None:
        print(f"| {' | '.join(cells)} |", flush=True)

    show("The premise becomes: entailments, contradictions that survive", *arguments.models)
    for name, (rows, premises) in without_evidence(arguments.split).items():
        show(name, *(survival(model, rows, premises) for model in models))
    show("Accuracy on minimal edits", *arguments.models)
    for name, rows in edits.items():
        show(f"{name} ({len(rows)})", *(f"{right(model, rows).mean():.1%}" for model in models))


if __name__ == "__main__":
    main()
