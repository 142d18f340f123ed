"""Which validation of a stage is the best, and when a stage is over."""

from collections.abc import Mapping

from dam_ibp.models.training_config import TrainingConfig
from dam_ibp.training.checkpoint import Checkpoint

DIVERGED = -2.0  # below any objective
_MIN_VARIETY = 0.02


def collapsed(figures: Mapping[str, float]) -> bool:
    """Whether a model gives nearly every example one class."""
    return figures.get("variety", 1.0) < _MIN_VARIETY


def merit(figures: Mapping[str, float], config: TrainingConfig) -> tuple[float, float]:
    """Ranks validations by `select_by`, then by accuracy.

    Models below `min_accuracy` come last. So do collapsed ones, which the paper's rule favours:
    a constant model ties with all of its reductions.
    """
    accuracy = figures["accuracy"]
    eligible = accuracy >= config.min_accuracy and not collapsed(figures)
    return figures[config.select_by] if eligible else accuracy - 1, accuracy


def objective(figures: Mapping[str, float], config: TrainingConfig) -> float:
    """The merit as one number, for a tuner and for sorting in TensorBoard."""
    first, second = merit(figures, config)
    return first + 1e-6 * second


def improves(figures: Mapping[str, float], state: Checkpoint, config: TrainingConfig) -> bool:
    if not state.history:
        return True
    best = state.history[state.best]
    # Weights from within the phase-in stand only until later ones come.
    provisional = 0 < best["step"] < (config.phase_in_steps or 0)
    return provisional or merit(figures, config) > merit(best, config)


def out_of_patience(state: Checkpoint, config: TrainingConfig) -> bool:
    return config.patience is not None and len(state.history) - state.best > config.patience


def finished(state: Checkpoint, config: TrainingConfig) -> bool:
    return state.step == config.steps or out_of_patience(state, config)
