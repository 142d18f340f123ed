"""How a network is learnt."""

import dataclasses
from numbers import Integral, Real
from typing import Any

from dam_ibp.files.errors import InputError

_RANGES: dict[str, tuple[Any, float, float]] = {
    **dict.fromkeys(("trees", "tuning_steps"), (Integral, 0, 1e9)),
    **dict.fromkeys(("min_rows", "max_clusters"), (Integral, 1, 1e9)),
    **dict.fromkeys(("smoothing", "penalty"), (Real, 1e-6, 1e6)),
    "max_bins": (Integral, 2, 1e9),
    "gaussian_radius": (Real, 0, 100),
}


@dataclasses.dataclass(kw_only=True, eq=False, repr=False)
class Settings:
    """See `CredalClassifier`, whose parameters these are."""

    leaves: str = "histogram"
    gaussian_radius: float = 0.0
    max_bins: int = 32
    trees: int = 4
    min_rows: int = 50
    max_clusters: int = 16
    smoothing: float = 300.0
    tuning_steps: int = 50
    penalty: float = 8.0

    def check(self) -> None:
        if self.leaves not in ("histogram", "gaussian"):
            raise InputError(f'leaves must be "histogram" or "gaussian", not {self.leaves!r}.')
        for name, (kind, low, high) in _RANGES.items():
            if not (isinstance(value := getattr(self, name), kind) and low <= value <= high):
                noun = "whole number" if kind is Integral else "number"
                raise InputError(f"{name} must be a {noun} from {low} to {high:g}, not {value!r}.")
