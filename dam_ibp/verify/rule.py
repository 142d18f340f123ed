"""The one rule for "verified", which verdicts, validation figures and Keras metrics all use.

It is written with operators alone, so it takes numbers, NumPy arrays and tensors.
"""

from typing import Any

TOLERANCE = 1e-4


def proof_threshold(
    nominal: Any, tolerance: float = TOLERANCE, error: Any = 0.0, allowed_rise: float = 0.0
) -> Any:
    """What no reduction may pass, given the full text's confidence and its rounding `error`."""
    # Subtract first: 1e20 + confidence - 1e20 loses the confidence.
    return allowed_rise - tolerance + nominal - error


def verified(upper: Any, threshold: Any, vacuous: Any = False) -> Any:
    """Whether a bound on all reductions is low enough. A `vacuous` text has none, and passes.

    Nothing passes a threshold that is not finite, and no bound that is NaN passes.

    >>> verified(1.0, proof_threshold(1.5)), verified(1.5, proof_threshold(1.5))
    (True, False)
    """
    return ((upper <= threshold) | vacuous) & (abs(threshold) < float("inf"))
