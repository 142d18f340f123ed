"""The flags of `train.py`."""

from absl import flags

from dam_ibp.cli import options
from dam_ibp.data.example_file import ExampleFormat
from dam_ibp.training.config import METHODS, DataConfig, SweepConfig, TrainingConfig


def define() -> flags.FlagValues:
    values = flags.FlagValues()
    flag = options.Definer(values, TrainingConfig())
    flag.text("model_dir", "Where the model, its checkpoint and its TensorBoard logs go.")
    flag.text("train_file", "Labelled pairs. It wins over --dataset.")
    flag.text("validation_file", "Labelled pairs that choose the model. Else a tenth is held out.")
    options.define_data_flags(values)

    flag.text("embeddings", "A GloVe or word2vec text file, a Hugging Face model, or 'random'.")
    flag.text("init_from", "A model directory, 'shipped' or 'shipped_ibp'. There is no warm-up.")
    flag.count("units", "The width of F, G and H in a new model.")
    flag.number("dropout", "Dropout on the projected word vectors and inside F.", 0.99)
    flag.number("late_dropout", "Dropout inside G, and before and inside H.", 0.99)
    flag.count("max_tokens", "Training cuts sentences to this length. Verification never does.")

    flag.count("steps", "Steps in all, warm-up included. If not set, --epochs decides.")
    flag.number("epochs", "Passes over the data if --steps is not set, but 300 steps at least.")
    flag.count("warmup_steps", "Standard steps before --method. Else --warmup_share decides.", 0)
    flag.number("warmup_share", "The warm-up, as a share of --steps.", 1)
    flag.count("batch_size", "Pairs in one step, over all devices.")
    flag.number("learning_rate", "Adam's learning rate.")
    flag.number("decay_share", "The rate falls to 0 over this last share of the main steps.", 1)
    flag.count("seed", "The same seed, data and threads give the same model.", 0)

    flag.choice("method", METHODS, "What to add to the log-likelihood loss.")
    flag.number("loss_weight", "The weight of what --method adds.")
    flag.choice("side", ("premise", "hypothesis"), "The sentence that loses words.")
    flag.count("max_deletions", "How many words may go at once. Any number, if not set.")
    flag.choice("hinge", ("log_odds", "probability"), "The hinge; the paper's is probability.")
    flag.number("margin", "How far below the nominal log-odds the hinge wants every reduction.")
    flag.choice("bound", ("ibp", "tight"), "The bound of --method=ibp and of validation.")
    flag.switch("fold", "Bound class differences; --nofold bounds each logit, as the paper does.")
    flag.choice("phase_in", ("geometric", "linear"), "How the box grows; the paper's is linear.")
    flag.count("phase_in_steps", "The phase-in's length. Else --phase_in_share decides.", 0)
    flag.number("phase_in_share", "Of the steps after the warm-up. Else 4/7 for ibp, or 0.", 1)
    flag.count("attack_pairs", "Pairs of each batch to search for reductions. All, if not set.")
    flag.number("width_weight", "For worst_deletions: what a loose bound costs, beside the hinge.")

    flag.choice(
        "select_by",
        ("accuracy", "verified_accuracy", "single_deletion_accuracy"),
        "The validation figure that chooses the model. Accuracy breaks ties.",
    )
    flag.number("min_accuracy", "Models and trials below this validation accuracy come last.", 1)
    flag.count("validate_every", "Steps between validations, which are also checkpoints.")
    flag.count("patience", "Stop after so many validations without a gain, after the phase-in.")

    flag.switch("jit_compile", "Compile the training step with XLA, once for each batch shape.")
    flag.choice("strategy", ("default", "mirrored"), "mirrored shares each batch among all GPUs.")

    flag = options.Definer(values, SweepConfig())
    flag.choice("sweep", ("grid", "hyperband"), "Tune the loss weight and phase-in length.")
    flag.words("sweep_loss_weights", "The loss weights to try.")
    flag.words("sweep_phase_in_steps", "The phase-in lengths to try. If not set, the run's own.")
    flag.count("hyperband_rounds", "Rounds of Hyperband; each keeps a third of the trials.")
    return values


def read(values: flags.FlagValues) -> tuple[DataConfig, TrainingConfig, SweepConfig]:
    try:
        weights = tuple(map(float, values.sweep_loss_weights))
        lengths = tuple(int(float(length)) for length in values.sweep_phase_in_steps)
    except (ValueError, OverflowError) as error:
        raise flags.Error(f"the values of a sweep must be numbers: {error}.") from error
    if not weights or not all(0 <= value < float("inf") for value in weights + lengths):
        raise flags.Error("a sweep needs one loss weight or more, and no negative values.")
    return (
        options.read(values, DataConfig, format=options.read(values, ExampleFormat)),
        options.read(values, TrainingConfig),
        SweepConfig(values.sweep, weights, lengths, values.hyperband_rounds),
    )
