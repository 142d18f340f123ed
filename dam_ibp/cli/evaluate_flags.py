"""The flags of `evaluate.py`."""

from pathlib import Path

from absl import flags

from dam_ibp.cli import options
from dam_ibp.data.substitutes import Substitutes
from dam_ibp.evaluation.gates import Gates
from dam_ibp.evaluation.outputs import Outputs
from dam_ibp.models import storage
from dam_ibp.models.external.classifier import DEFAULT_BUDGET
from dam_ibp.verify.options import EDITS, SIDES, Options, device_name
from dam_ibp.verify.solvers.verifiers import VERIFIERS


def define() -> flags.FlagValues:
    values = flags.FlagValues()
    flag = options.Definer(values, Options())
    flag.text("model_dir", f"A model directory, or one of {', '.join(storage.SHIPPED)}.")
    flag.text(
        "model",
        "hf:NAME_OR_FOLDER or py:MODULE:FUNCTION: to audit, or a guarded one's base.",
    )
    flag.switch("probabilities", "A py: function returns probabilities. --noprobabilities: logits.")
    flag.switch("independent", "Each label of --model is a yes or no of its own.")
    flag.text(
        "threshold", "Such a label is a yes above this: 0.5, LABEL:P,... or a regression's score."
    )
    flag.switch("reuse_answers", "Go on from a stopped run of a py: model that has not changed.")
    flag.text("device", "cpu, gpu or gpu:N. If not set, a GPU where there is one.")
    flag.text("cluster", "Verify on the workers of the Dask scheduler at this address. Trust it.")
    flag.text("input", "A file of pairs or of single texts, with or without labels.")
    flag.text("split", "Of --dataset: train, validation or test (the default).")
    flag.text("text", "One text to verify.")
    flag.text("premise", "With --hypothesis, one pair to verify.")
    flag.text("hypothesis", "With --premise, one pair to verify.")
    options.define_data_flags(values)
    flag.count("limit", "Verify only so many examples, from the start.")
    _define_options(values)
    flag.switch(
        "paper_metrics", "Add the figures of Welbl et al., by their rule. They prove nothing."
    )
    flag.text("output", "Write one JSON line for each example, or a table if it ends in .csv.")
    flag.text("summary", "Write the figures, and what was certified, as JSON.")
    flag.text("report", "Write a self-contained HTML page.")
    flag.text("training_rows", "Write the witnesses of labelled training data, to train on.")
    flag.number("min_certified_accuracy", "Exit with 3 if certified accuracy is below this.", 1)
    flag.number("max_violated", "Exit with 3 if a greater share than this is violated.", 1)
    flag.text("baseline", "An earlier --output=NAME.jsonl of the same rows, to compare with.")
    flag.number("max_regressed", "Exit with 3 if a greater share is worse than --baseline.", 1)
    flag.number("max_net_regressed", "The same, for the rows that are worse less those better.", 1)
    return values


def _define_options(values: flags.FlagValues) -> None:
    """These flags only parse their values: `Options` checks them."""
    flag, usual = options.Definer(values, Options()), Options()
    budgets = ", ".join(f"{v.budget:,} for {name}" for name, v in VERIFIERS.items() if v.budget)
    flag.text("verifier", f"The method: {', '.join(VERIFIERS)}.")
    flag.text("side", f"What is edited: {', '.join(SIDES)}.")
    flags.DEFINE_string(
        "property",
        None,
        "confidence: can an edit raise it? label: can an edit change it? If not set, the first, "
        "but for typos, substitutes and n-gram models.",
        flag_values=values,
    )
    flag.text("edit", f"What may happen to the text: {', '.join(EDITS)}.")
    flag.text("max_edits", "How many typos or substitutes at once: 1 if not set, or all.")
    flag.text("alphabet", "What a typo may bring in. Else printable ASCII and the text's own.")
    flag.text("substitutes", "For --edit=substitute: a file with the columns word and replacement.")
    flag.number("abstain_below", "Another label counts only at this probability or more.", 1)
    flag.switch("explain", "Also find the words that the label rests on.")
    flag.text("unit", "What one deletion removes: a word or a sentence.")
    flag.text("target", "Verify, count and gate only the examples predicted as this class.")
    flag.words("protect", "Words or phrases that no edit may touch. 'not' covers its contractions.")
    flag.switch("fold", "Bound class differences; --nofold bounds each logit, as the paper does.")
    flag.switch("shortest", "Also find the shortest reductions that keep confidence and label.")
    for name, help in {
        "max_deletions": "How many words may go at once. Any number, if not set.",
        "budget": f"Work for one example, in reductions scored. If not set: {budgets}; but "
        f"{DEFAULT_BUDGET} for any search of a --model.",
        "seed": "For the searches that draw reductions.",
    }.items():
        flags.DEFINE_integer(name, getattr(usual, name), help, flag_values=values)
    for name, help in {
        "tolerance": "How far in log-odds a proof or a witness must clear the allowed confidence.",
        "allowed_rise": "How far in log-odds a deletion may raise the confidence.",
    }.items():
        flags.DEFINE_float(name, getattr(usual, name), help, flag_values=values)


def inputs(values: flags.FlagValues) -> list[str | Path]:
    """The files that the flags name, which no output may replace."""
    corpus = Path(values.data_dir).glob("*nli_*.tsv*") if values.data_dir else ()
    named = (values.input, values.substitutes, values.baseline)
    return [*filter(None, named), *corpus, *values.flagfile]


def read(values: flags.FlagValues) -> Options:
    """Returns the options, and refuses flags that do not go together."""
    is_wanted = values.substitutes and values.edit == "substitute"
    table = Substitutes.of(values.substitutes, values.encoding) if is_wanted else values.substitutes
    with options.as_flag_errors():
        chosen = options.read(values, Options, substitutes=table)
        device_name(values.device or "cpu")
        options.read(values, Gates).check(chosen.verifier, values.limit, bool(values.baseline))
        options.read(values, Outputs).check(inputs(values))
    if (values.premise is None) != (values.hypothesis is None):
        raise flags.Error("--premise and --hypothesis go together.")
    sources = (values.input, values.dataset, values.text, values.premise)
    if sum(source is not None for source in sources) != 1 or values.input == "":
        raise flags.Error("give one of --input, --dataset, --text, or --premise with --hypothesis.")
    if values.cluster is not None and not values.cluster.strip():
        raise flags.Error("--cluster needs a scheduler's address, as tcp://HOST:8786.")
    if values.split and not values.dataset:
        raise flags.Error("--split needs --dataset.")
    if values.model is not None and not storage.is_external(values.model):
        raise flags.Error(
            f"--model must start with hf: or py:, as in hf:{values.model or 'NAME'}. "
            "A directory that train.py wrote goes in --model_dir."
        )
    if values.probabilities and not (values.model or "").startswith("py:"):
        raise flags.Error("--probabilities needs --model=py:MODULE:FUNCTION.")
    if values.paper_metrics and (
        chosen.max_deletions
        or chosen.protect
        or chosen.target
        or chosen.unit != "word"
        or chosen.edit != "delete"
    ):
        raise flags.Error(
            "--paper_metrics lets any words go from every pair, as the paper does: drop "
            "--max_deletions, --protect, --unit, --edit and --target."
        )
    if values.training_rows and values.dataset and values.split != "train":
        raise flags.Error("--training_rows must come from training data. Add --split=train.")
    return chosen
