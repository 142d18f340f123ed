"""Numbers of either sign, in logs."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from dam_ibp.credal.spn.arrays import Floats, Ints


class Signed(NamedTuple):
    """The number `exp(gain) - exp(loss)`.

    A sign and a log would do. Keeping the parts apart makes `gain - loss` a smooth function of
    epsilon, whose root is quick to find, and shows how much has cancelled.
    """

    gain: Floats
    loss: Floats

    @classmethod
    def of(cls, values: Floats) -> "Signed":
        return cls(log(np.maximum(values, 0)), log(np.maximum(-values, 0)))

    def margin(self) -> Floats:
        """Returns `gain - loss`, less what rounding could explain. Above 0, the number is too."""
        with np.errstate(invalid="ignore"):
            margin = self.gain - self.loss - 1e-10 - 1e-13 * abs(self.gain)
        return np.where(np.isnan(margin), -np.inf, margin)

    def rank(self) -> NDArray[np.complex128]:
        """Returns keys that sort as the numbers do, however far apart their sizes are.

        NumPy orders complex numbers by real part, here the sign, and then by imaginary part.
        """
        sign = (self.gain > self.loss).astype(float) - (self.gain < self.loss)
        with np.errstate(invalid="ignore"):
            size = np.maximum(*self) + log(-np.expm1(-abs(self.gain - self.loss)))
        return sign + 1j * (sign * np.where(sign == 0, 0, size))

    def pick(self, index: Ints) -> "Signed":
        """Returns, for each position along the other axes, one entry of the first."""
        return Signed(*(np.take_along_axis(part, index[None], axis=0)[0] for part in self))


def log(values: ArrayLike) -> Floats:
    """The natural log, where that of 0 is no cause for a warning."""
    with np.errstate(divide="ignore"):
        return np.log(values, dtype=float)
