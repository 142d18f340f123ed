"""How far deletions can move a layer of G, for one row.

With mu the attention over a node's fixed words alone, the row's beta is

    beta = mu + sum_j w_j (t_j - mu)        over the free words j that are kept

so G's first layer moves along one direction d_j for each free word. The directions are most of a
bound's work, so they are float32. Their ranges are widened by the worst case of that rounding.
"""

import numpy as np

from dam_ibp.models.dam.kernel.arrays import Node, largest_sum
from dam_ibp.models.dam.kernel.elementary import larger, smaller
from dam_ibp.models.dam.kernel.free_words import FreeWords
from dam_ibp.models.dam.kernel.jit import inner, scalar

# Keeps products clear of the subnormal numbers, which are slow.
TINY = 1e-12


@scalar
def float32_error(terms: int) -> float:
    """The worst relative error of a float32 sum of products, with the casts and steps around it.

    A limit on deletions can multiply an error by 7, and the rest is to spare.
    """
    return 8 * (terms + 16) * 2.0**-24


@inner
def reach(
    directions: np.ndarray, words: FreeWords, row: int, node: Node
) -> tuple[np.ndarray, np.ndarray]:
    """The range of `sum_j w_j d_j` for directions `[free, units]`, up to float32's rounding."""
    free, units = directions.shape
    lowest, highest, total, spread, anchor = _summarise(
        directions, words.alone[row], words.weights[row]
    )
    together, widened = words.together[row], 1 + float32_error(free)
    # Deleting a weight W moves the sum away from the deleted words' mean, by W / (1 - W).
    gone = largest_sum(words.weights[row], node)
    growth = gone / (1 - gone)
    lower, upper = np.empty(units), np.empty(units)
    for unit in range(units):
        # Each weight is at most `alone`, and their sum at most `together`.
        center, radius = 0.5 * total[unit], 0.5 * widened * spread[unit]
        lower[unit] = larger(center - radius, smaller(together * lowest[unit], 0.0))
        upper[unit] = smaller(center + radius, larger(together * highest[unit], 0.0))
    if gone < 0.75:
        for unit in range(units):
            now = np.float64(anchor[unit])
            lower[unit] = larger(lower[unit], now - growth * larger(highest[unit] - now, 0.0))
            upper[unit] = smaller(upper[unit], now + growth * larger(now - lowest[unit], 0.0))
    return lower, upper


@inner
def _summarise(
    directions: np.ndarray, alone: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Each unit's least and greatest d_j, and its sums of `alone d`, `alone |d|` and `weights d`.

    A NaN may miss the first two, but not the sums.
    """
    free, units = directions.shape
    found = np.zeros((5, units), np.float32)
    lowest, highest, total, spread, anchor = found[0], found[1], found[2], found[3], found[4]
    for unit in range(units):
        lowest[unit] = highest[unit] = directions[0, unit]
    for word in range(free):
        greatest, now = np.float32(alone[word] + TINY), np.float32(weights[word] + TINY)
        for unit in range(units):
            direction = directions[word, unit]
            lowest[unit] = direction if direction < lowest[unit] else lowest[unit]
            highest[unit] = direction if direction > highest[unit] else highest[unit]
            total[unit] += greatest * direction
            spread[unit] += greatest * abs(direction)
            anchor[unit] += now * direction
    return lowest, highest, total, spread, anchor
