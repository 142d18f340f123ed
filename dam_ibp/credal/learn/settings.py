"""How a network is learnt."""

from typing import NamedTuple


class Settings(NamedTuple):
    """See `CredalClassifier`, whose parameters these are."""

    leaves: str
    gaussian_radius: float
    max_bins: int
    trees: int
    min_rows: int
    max_clusters: int
    smoothing: float
    tuning_steps: int
    penalty: float
