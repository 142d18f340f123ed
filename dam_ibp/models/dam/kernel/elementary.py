"""Softplus and its relatives without branches or calls, so that loops over them are vectorised.

The C library's functions take one number at a time, and would be half of a bound's cost. The
series stop where the next term is below a tenth of a rounding.
"""

import math

import numpy as np

from dam_ibp.models.compiled.jit import any_order, inner, scalar
from dam_ibp.models.dam.arithmetic import MIN_POWER

# Keeps products clear of the subnormal numbers, which are slow.
TINY = 1e-12

_LOG_2 = math.log(2)
# log 2 in two parts, the first so short that its multiples are exact.
_LOG_2_HIGH, _LOG_2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_EXP_SERIES = tuple(1 / math.factorial(power) for power in reversed(range(14)))
_ATANH_SERIES = tuple(2 / (2 * power + 1) for power in reversed(range(12)))
_FRACTION_BITS, _EXPONENT_BIAS = 52, 1023
# Adding this rounds a number, and leaves an exponent in its last bits. AVX2 cannot convert it.
_TO_EXPONENT = 1.5 * 2**_FRACTION_BITS + _EXPONENT_BIAS


@scalar
def larger(a: float, b: float) -> float:
    """NaN if either is, which `max` does not promise.

    Without the addition, `x[i] = larger(x[i], y)` becomes a masked store, which is slow on AMD.
    """
    return (a if (a > b) | (a != a) else b) + 0.0


@scalar
def smaller(a: float, b: float) -> float:
    return (a if (a < b) | (a != a) else b) + 0.0


@inner
def softplus(inputs: np.ndarray) -> np.ndarray:
    """Of a matrix. In one loop, each series would wait for the other."""
    outputs = np.empty(inputs.shape)
    for row in range(len(inputs)):
        for unit in range(inputs.shape[1]):
            outputs[row, unit] = _exp(-abs(inputs[row, unit]))
        for unit in range(inputs.shape[1]):
            outputs[row, unit] = larger(inputs[row, unit], 0.0) + _log1p(outputs[row, unit])
    return outputs


@scalar
def sigmoid(x: float) -> float:
    power = _exp(-abs(x))
    return (power if x < 0 else 1.0) / (1 + power)


@scalar
def entropy(share: float) -> float:
    """For a share strictly between 0 and 1."""
    return -share * _log(share) - (1 - share) * _log(1 - share)


@any_order
def softmax(scores: np.ndarray, counts: np.ndarray, weights: np.ndarray, row: int) -> int:
    """Fills in one row of the attention `[texts, rows, words]`, from that row's scores.

    `counts` says how many copies of each word a text keeps, and a word's weight is theirs together.
    NULL is always kept. Returns the highest scoring word of the last text.
    """
    highest, latest, powers = 0, -1, np.empty(len(scores))
    for word in range(len(scores)):
        highest = word if scores[word] > scores[highest] else highest
    for text in range(len(counts)):
        kept, top, total = counts[text], highest, 0.0
        if not kept[top]:
            top = 0
            for word in range(len(scores)):
                top = word if kept[word] and scores[word] > scores[top] else top
        # Most texts keep the same top word, and so can share the powers.
        if top != latest:
            for word in range(len(scores)):
                powers[word] = math.exp(smaller(scores[word] - scores[top], 0.0))
            latest = top
        for word in range(len(scores)):
            total += kept[word] * powers[word]
        for word in range(len(scores)):
            weights[text, row, word] = kept[word] * powers[word] / total
    return latest


@scalar
def _exp(x: float) -> float:
    """For x of 0 or less: `2^k exp(r)`, with r at most half of log 2."""
    x = x if x > MIN_POWER else MIN_POWER
    shifted = np.float64(x * (1 / _LOG_2) + _TO_EXPONENT)
    k = shifted - _TO_EXPONENT
    r = (x - k * _LOG_2_HIGH) - k * _LOG_2_LOW
    scale = np.int64(shifted.view(np.int64) << _FRACTION_BITS).view(np.float64)
    return float(scale * _polynomial(_EXP_SERIES, r))


@scalar
def _log1p(t: float) -> float:
    """For t from 0 to 1: `log y = 2 atanh((y - 1) / (y + 1))`, with y = 1 + t or half of it."""
    halved = 1.0 if t > 0.4 else 0.0
    s = (t - halved) / (t + (2 + halved))
    return s * _polynomial(_ATANH_SERIES, s * s) + halved * _LOG_2


@scalar
def _log(x: float) -> float:
    """For a positive normal x: `k log 2 + log(1 + fraction)`."""
    bits = np.float64(x).view(np.int64)
    k = (bits >> _FRACTION_BITS) - _EXPONENT_BIAS
    return float(k * _LOG_2 + _log1p(np.int64(bits - (k << _FRACTION_BITS)).view(np.float64) - 1))


@scalar
def _polynomial(series: tuple[float, ...], x: float) -> float:
    """Horner's rule on the odd and the even powers, which need not wait for each other."""
    odd, even, square = series[0], series[1], x * x
    for at in range(2, len(series), 2):
        odd, even = odd * square + series[at], even * square + series[at + 1]
    return even + odd * x
