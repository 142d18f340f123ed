"""Which validation of a stage is the best, and when a stage is over."""

from collections.abc import Mapping

from dam_ibp.models.training_config import TrainingConfig
from dam_ibp.training.checkpoint import Checkpoint


def merit(figures: Mapping[str, float], config: TrainingConfig) -> tuple[float, float]:
    """Ranks validations: by `select_by`, then by accuracy. All below the floor come last."""
    accuracy = figures["accuracy"]
    return figures[config.select_by] if accuracy >= config.min_accuracy else accuracy - 1, accuracy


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
