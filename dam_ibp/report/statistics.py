"""Intervals for the shares that reports show."""


def wilson(successes: float, total: float) -> tuple[float, float]:
    """Returns Wilson's 95% interval for a share, which stays sound near 0 and 1.

    With no trials it is all of [0, 1].
    """
    if not 0 <= successes <= total:
        raise ValueError(f"successes must be between 0 and {total}, got {successes}.")
    if not total:
        return 0.0, 1.0
    # Only a run that writes a page should wait for this import.
    from scipy.stats import binomtest

    interval = binomtest(round(successes), round(total)).proportion_ci(method="wilson")
    return float(interval.low), float(interval.high)
