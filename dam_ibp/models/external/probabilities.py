"""Logits from a function's probabilities, and how much the probabilities' rounding hides."""

import numpy as np

from dam_ibp.files.errors import InputError
from dam_ibp.models.external.scores import SAY_INDEPENDENT

# Allows for a distribution that was rounded to two places, or is of bfloat16.
_SUMS_TO_ONE = 0.02
_ABOVE_ONE = 1e-3
# The steps that probabilities may be rounded to, the coarsest first: places of decimals, and then
# what bfloat16, float16 and float32 leave of a number near 1.
_DECIMAL_STEPS = (1e-4, 1e-5, 1e-6)
_BINARY_STEPS = (2.0**-8, 2.0**-11, 2.0**-24)
_FLOAT64_STEP = 2.0**-53


def could_be_probabilities(values: np.ndarray, independent: bool) -> bool:
    """Whether `[texts, labels]` could be a distribution for each text, or independent sigmoids."""
    if ((values < 0) | (values > 1 + _ABOVE_ONE)).any():
        return False
    # Two logits are often written by hand as a score and a 0, which no sigmoid gives.
    has_a_zero = values.shape[1] == 2 and not independent and not values.any(0).all()
    return not has_a_zero or bool(_are_distributions(values).all())


def to_logits(values: np.ndarray, independent: bool) -> np.ndarray:
    """A probability that has reached 0 or 1 gives logits that are not finite."""
    if (outside := values[(values < 0) | (values > 1 + _ABOVE_ONE)]).size:
        raise InputError(f"probabilities must be from 0 to 1. Received: {outside[0]:g}.")
    if independent:
        from scipy import special  # It takes long to import, and every command imports this file.

        return special.logit(np.minimum(values, 1))
    if (others := values[~_are_distributions(values)]).size:
        raise InputError(
            f"the function's probabilities for one text add up to {others[0].sum():.3g}, so they "
            f"are not one distribution. {SAY_INDEPENDENT}"
        )
    is_certain = (values.max(1) >= 1) | (np.count_nonzero(values, axis=1) == 1)
    # A third class may have exactly 0, as a forest's often does, and the confidence still holds.
    logits = np.log(np.maximum(values, np.finfo(float).tiny))
    return np.where(is_certain[:, None] & (values < 0.5), -np.inf, logits)


def from_logits(logits: np.ndarray, independent: bool) -> np.ndarray:
    """The probabilities that `to_logits` was given."""
    with np.errstate(invalid="ignore"):  # NaN is one text's failure, and stays NaN.
        return np.exp(-np.logaddexp(0, -logits) if independent else logits)


def rounding_error(values: np.ndarray) -> np.ndarray:
    """How far the top class's log-odds may be off, for `[texts, classes]` or one label's.

    >>> rounding_error(np.array([[0.9998, 0.0002], [0.6, 0.4]])).round(4).tolist()
    [0.2877, 0.0002]
    """
    ordered = np.sort(values if values.shape[1] > 1 else np.hstack([values, 1 - values]), 1)
    top, rest = ordered[:, -1], ordered[:, :-1].sum(1)
    # Where the sum misses 1, the probabilities are at least that far off.
    blur = np.maximum(_step(values, top) / 2, np.abs(top + rest - 1))
    with np.errstate(divide="ignore", invalid="ignore"):
        return -np.log1p(-np.minimum(blur / rest, 1)) - np.log1p(-blur / top)


def _step(values: np.ndarray, top: np.ndarray) -> np.ndarray:
    # The rounded numbers may have passed through float32, and have been through a logarithm.
    fits = [_are_multiples(values, step, 1e-7 * values).all(1) for step in _DECIMAL_STEPS]
    fits += [_are_multiples(top, step, 1e-14) for step in _BINARY_STEPS]
    return np.select(fits, [*_DECIMAL_STEPS, *_BINARY_STEPS], _FLOAT64_STEP)


def _are_multiples(values: np.ndarray, step: float, within: np.ndarray | float) -> np.ndarray:
    return np.abs(values - np.round(values / step) * step) <= within + 1e-15


def _are_distributions(values: np.ndarray) -> np.ndarray:
    """A row with NaN passes: it is that text's failure, and no sign of another kind of score."""
    return ~(np.abs(values.sum(1) - 1) > _SUMS_TO_ONE + values.shape[1] * _DECIMAL_STEPS[0])
