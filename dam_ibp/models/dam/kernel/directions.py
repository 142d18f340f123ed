"""How far deletions can move a layer of G, for one row.

With mu the attention over a node's fixed words alone, the row's beta is

    beta = mu + sum_j w_j (t_j - mu)        over the free words j that are kept

so G's first layer moves along one direction d_j for each free word. The directions are most of a
bound's work, so they are float32. Their ranges are widened by the worst case of that rounding.
"""

import numpy as np

from dam_ibp.models.compiled.jit import inner, scalar
from dam_ibp.models.dam.kernel.elementary import TINY, larger, smaller
from dam_ibp.models.dam.kernel.free_words import FreeWords

# The levels of `_cut`. One cut alone leaves the tree a tenth more work.
_CUTS = (0.15, 0.5)


@scalar
def float32_error(terms: int) -> float:
    """The worst relative error of a float32 sum of products, with the casts and steps around it.

    A limit on deletions can multiply an error by 7, and the rest is to spare.
    """
    return 8 * (terms + 16) * 2.0**-24


@inner
def reach(directions: np.ndarray, words: FreeWords, row: int) -> tuple[np.ndarray, np.ndarray]:
    """The range of `m = sum_j w_j d_j` for directions `[free, units]`, up to float32's rounding."""
    lowest, highest, now = _summarise(directions, words.shares[row])
    together, gone = words.together[row], words.gone[row]
    lower, upper = np.empty(len(now)), np.empty(len(now))
    for unit in range(len(now)):
        # The weights sum to `together` at most. Only `now` is sure to show a NaN.
        lower[unit] = smaller(together * lowest[unit], 0.0) + 0.0 * now[unit]
        upper[unit] = larger(together * highest[unit], 0.0) + 0.0 * now[unit]
    if gone < 0.75:
        # Deleting a weight W moves m away from the deleted words' mean, by W / (1 - W).
        growth = gone / (1 - gone)
        for unit in range(len(now)):
            mean = np.float64(now[unit])
            lower[unit] = larger(lower[unit], mean - growth * larger(highest[unit] - mean, 0.0))
            upper[unit] = smaller(upper[unit], mean + growth * larger(mean - lowest[unit], 0.0))
    if gone < 0.999:
        for share in _CUTS:
            _cut(directions, words.shares[row], 1 - gone, now, share, lower, upper)
    return lower, upper


@inner
def _summarise(
    directions: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each unit's least and greatest d_j, and m at the anchor."""
    lowest, highest = directions[0].copy(), directions[0].copy()
    now, zero = np.zeros(len(lowest), np.float32), np.float32(0)
    for word in range(len(directions)):
        weight = np.float32(weights[word] + TINY)
        for unit in range(len(now)):
            # For the zeros, see `larger`.
            direction = directions[word, unit]
            lowest[unit] = min(lowest[unit], direction) + zero
            highest[unit] = max(highest[unit], direction) + zero
            now[unit] += weight * direction
    return lowest, highest, now


@inner
def _cut(
    directions: np.ndarray,
    weights: np.ndarray,
    left: float,
    now: np.ndarray,
    share: float,
    lower: np.ndarray,
    upper: np.ndarray,
) -> None:
    """Narrows the range of m, which is a mean of many words and so stays well inside their hull.

    With the anchor's weights, of which a reduction keeps Z >= `left`, and for any level c:

        (m - c) Z = sum_kept w_j (d_j - c) - w_fixed c  <=  sum_free w_j max(d_j - c, 0) - w_fixed c

    The levels are `share` of the way from `now` to each end. The sums have terms of one sign, and
    so err by a share of themselves.
    """
    free, units = directions.shape
    low, high = np.empty(units, np.float32), np.empty(units, np.float32)
    for unit in range(units):
        low[unit] = now[unit] + share * (lower[unit] - now[unit])
        high[unit] = now[unit] + share * (upper[unit] - now[unit])
    below, above = np.zeros(units, np.float32), np.zeros(units, np.float32)
    fixed, zero = 1.0, np.float32(0)
    for word in range(free):
        fixed -= weights[word]
        weight = np.float32(weights[word] + TINY)
        for unit in range(units):
            below[unit] += weight * max(low[unit] - directions[word, unit], zero)
            above[unit] += weight * max(directions[word, unit] - high[unit], zero)
    widened, scale = 1 + float32_error(free), 1 / left
    for unit in range(units):
        fall = larger(widened * below[unit] + fixed * low[unit], 0.0)
        rise = larger(widened * above[unit] - fixed * high[unit], 0.0)
        lower[unit] = larger(lower[unit], low[unit] - scale * fall)
        upper[unit] = smaller(upper[unit], high[unit] + scale * rise)
