"""Intervals for the shares that reports show."""

import math

_Z = 1.959963984540054


def wilson(successes: float, total: float) -> tuple[float, float]:
    """Returns Wilson's 95% interval for a share, which stays sound near 0 and 1.

    With no trials it is all of [0, 1].
    """
    if not 0 <= successes <= total:
        raise ValueError(f"successes must be between 0 and {total}, got {successes}.")
    # Not SciPy's `binomtest`: importing scipy.stats takes longer than verifying a small file.
    if not total:
        return 0.0, 1.0
    centre = (successes + _Z**2 / 2) / (total + _Z**2)
    radius = _Z * math.sqrt(successes * (total - successes) / total + _Z**2 / 4) / (total + _Z**2)
    return centre - radius if successes else 0.0, centre + radius if successes < total else 1.0
