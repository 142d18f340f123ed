"""The one rule for answers that were stored, or that another process gave.

A journal, a teacher's answers, a guard's base model's and a worker's all follow it. A model's hash
vouches for them, unless the model is the user's own code. Then they are used only if the user asks
for that, and only if the model still gives a sample of them.
"""

import logging
import shutil
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from dam_ibp.files import atomic
from dam_ibp.verify.classifier import Classifier

_REPLAYED = 64
# Far above what another batch or processor changes, and far below what other weights do.
_SAME_WITHIN = 1e-4

_logger = logging.getLogger(__name__)

# From the places of some stored answers to those answers, and to the model's answers now.
Replay = Callable[[Sequence[int]], tuple[np.ndarray, np.ndarray]]


def still_hold(model: Classifier, count: int, replay: Replay, *, asked: bool) -> bool:
    """Whether `count` answers, stored under the model's hash, may stand for its answers now."""
    if model.hashed:
        return True
    if not (asked and count):
        return False
    stored, fresh = replay(np.linspace(0, count - 1, min(count, _REPLAYED), dtype=int).tolist())
    return stored.shape == fresh.shape and np.allclose(
        fresh, stored, _SAME_WITHIN, _SAME_WITHIN, equal_nan=True
    )


def set_aside(path: Path) -> Path:
    """Keeps a copy of answers that are about to be replaced: they may have taken hours.

    Of two such files the larger stays, so that a second slip does not undo the first one's copy.
    """
    aside = path.with_name(f"{path.name}.old")
    if not aside.exists() or aside.stat().st_size <= path.stat().st_size:
        with atomic.as_private_as(path), atomic.replacing(aside) as scratch:
            shutil.copyfile(path, scratch)
    return aside


def say_why_not(model: Classifier, aside: Path, *, asked: bool) -> None:
    cause = (
        "no longer gives the answers that were stored"
        if asked
        else "may have changed since its answers were stored, and --reuse_answers was not given"
    )
    _logger.info(f"starting again, as {model.name} {cause}. They are kept in {aside}.")
