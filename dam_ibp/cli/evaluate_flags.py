"""The flags of `evaluate.py`."""

from pathlib import Path

from absl import flags

from dam_ibp.cli import options
from dam_ibp.verify.options import Options
from dam_ibp.verify.verifiers import VERIFIERS


def define() -> flags.FlagValues:
    values = flags.FlagValues()
    flag = options.Definer(values, Options())
    flag.text("model_dir", "A model directory, or 'shipped_ibp'. Else the shipped SNLI model.")
    flag.text("input", "A file of pairs, with or without labels.")
    flag.text("split", "Of --dataset: train, validation or test (the default).")
    flag.text("premise", "With --hypothesis, one pair to verify.")
    flag.text("hypothesis", "With --premise, one pair to verify.")
    options.define_data_flags(values)
    flag.count("limit", "Verify only so many pairs, from the start.")

    flag.choice("verifier", list(VERIFIERS), "The method.")
    flag.choice("side", ("premise", "hypothesis"), "The sentence that loses words.")
    flag.count("max_deletions", "How many words may go at once. Any number, if not set.")
    flag.words("protect", "Words that may not be deleted. 'not' covers its contractions.")
    flag.number("tolerance", "How far in log-odds a proof or a witness must clear the full pair.")
    flag.number("allowed_rise", "How far in log-odds a deletion may raise the confidence.")
    options.Definer(values).count(
        "budget",
        "Work for one pair, in reductions scored. If not set: "
        + ", ".join(f"{v.budget:,} for {name}" for name, v in VERIFIERS.items() if v.budget),
    )
    flag.switch("fold", "Bound class differences; --nofold bounds each logit, as the paper does.")
    flag.count("seed", "The seed of --verifier=random.", 0)
    flag.switch("shortest", "Also find the shortest reductions that keep confidence and label.")

    flag.text("output", "Write one JSON line for each pair.")
    flag.text("summary", "Write the figures, and what was certified, as JSON.")
    flag.text("report", "Write a self-contained HTML page.")
    flag.number("min_certified_accuracy", "Exit with 3 if certified accuracy is below this.", 1)
    return values


def check(values: flags.FlagValues) -> None:
    """Refuses flags that do not go together."""
    if (values.premise is None) != (values.hypothesis is None):
        raise flags.Error("--premise and --hypothesis go together.")
    if sum(source is not None for source in (values.input, values.dataset, values.premise)) != 1:
        raise flags.Error("give one of --input, --dataset, or --premise with --hypothesis.")
    if values.split and not values.dataset:
        raise flags.Error("--split needs --dataset.")
    named = (values.input, values.output, values.summary, values.report)
    files = [Path(path).resolve() for path in named if path]
    if len(set(files)) < len(files):
        raise flags.Error("--input, --output, --summary and --report must be different files.")
    if values.min_certified_accuracy is not None:
        if values.limit:
            raise flags.Error("--min_certified_accuracy judges the whole input: drop --limit.")
        provers = [name for name, verifier in VERIFIERS.items() if verifier.proves]
        if values.verifier not in provers:
            raise flags.Error(
                f"--min_certified_accuracy needs a verifier that can prove ({', '.join(provers)}), "
                f"and --verifier={values.verifier} cannot."
            )
