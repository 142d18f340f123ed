"""How an NLI model does on pairs that differ in one word, or only in who does what.

python -m benchmarks.minimal_edits [MODEL ...]     # the default is shipped

The templates and their labels were written by a language model. They are for steering a taught
model: none has a negation, an auxiliary verb or a number word that the rules of its edits name.
"""

import collections
import itertools
import sys
from collections.abc import Iterator

import dam_ibp
from dam_ibp.cli.runtime import start_for
from dam_ibp.data.tokenizer import tokenize
from dam_ibp.teaching import sentence

ENTAILMENT, NEUTRAL, CONTRADICTION = "entailment", "neutral", "contradiction"
# A premise, a hypothesis and a label.
Row = tuple[str, str, str]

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


def main() -> None:
    sets = {kind.__name__.replace("_", " "): list(kind()) for kind in KINDS}
    sets["all"] = [row for rows in sets.values() for row in rows]
    named = {*sentence.AUXILIARIES, *sentence.NEGATIONS, *sentence.NUMBERS, "no"}
    if shared := named & {token for row in sets["all"] for token in tokenize(" ".join(row[:2]))}:
        sys.exit(f"The training edits are built from these words too: {', '.join(sorted(shared))}")
    print(f"| Model | {' | '.join(f'{name} ({len(rows)})' for name, rows in sets.items())} |")
    commonest = (collections.Counter(row[2] for row in rows) for rows in sets.values())
    _print("the commonest label", [max(each.values()) / each.total() for each in commonest])
    for name in sys.argv[1:] or ["shipped"]:
        start_for(name, 1)
        results = dam_ibp.load(name).predict([row[:2] for row in sets["all"]])
        right = {
            row: result.prediction.lower() == row[2]
            for row, result in zip(sets["all"], results, strict=True)
        }
        _print(name, [sum(right[row] for row in rows) / len(rows) for rows in sets.values()])


def _print(name: str, shares: list[float]) -> None:
    print(f"| {name} | {' | '.join(f'{share:.0%}' for share in shares)} |")


if __name__ == "__main__":
    main()
