"""The scikit-learn estimator."""

import collections
import logging
from collections.abc import Hashable, Mapping
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from dam_ibp.credal import structure
from dam_ibp.credal.columns import IGNORED, encode, in_use, infer_columns
from dam_ibp.credal.decisions import Decider
from dam_ibp.credal.network import Bounds, Network
from dam_ibp.credal.tuning import tune
from dam_ibp.credal.weights import Floats
from dam_ibp.files.errors import InputError

MAX_CLASSES = 100

_LEAST: dict[str, tuple[Any, float]] = {
    "gaussian_radius": (Real, 0),
    "max_bins": (Integral, 2),
    "min_rows": (Integral, 1),
    "max_clusters": (Integral, 1),
    "smoothing": (Real, 1e-6),
    "tuning_steps": (Integral, 0),
    "penalty": (Real, 1e-6),
}

_logger = logging.getLogger(__name__)


class CredalClassifier(ClassifierMixin, BaseEstimator):
    """A sum-product network for tables, which says how robust each of its predictions is.

    Takes DataFrames or arrays of numbers and text, with NaN or None for a missing value. A
    DataFrame's columns are found by name. A category that training did not see counts as missing.

    Args:
        types: "categorical", "continuous" or "ignored", by column name (or index, for an array).
            Other columns are continuous if they hold numbers or dates, and categorical if not.
            Those that are empty, constant or like an id are ignored.
        costs: `[classes, classes]` in the order of `classes_`: the cost when the truth is the row
            and the prediction is the column. It moves predictions, and not probabilities.
        leaves: "histogram" or "gaussian", for continuous columns.
        gaussian_radius: how far a Gaussian's mean may shift, in its column's standard deviations.
        max_bins: the most bins in a histogram.
        min_rows: a cluster with under twice this many rows is not split.
        max_clusters: nor is one with under `2 / max_clusters` of its class's rows.
        smoothing: how many rows, spread like the whole table, are added to each leaf's counts.
        tuning_steps: the most steps spent tuning the weights to predict the class. With 0, the
            network stays a plain density estimate.
        penalty: how firmly tuning holds the weights where they were.
        random_state: seeds the clustering.

    Attributes:
        classes_: the labels, sorted.
        columns_: how each column is read, and why any is ignored.
        network_: the learnt tree. Its variables are the columns in use, then the class.
    """

    def __init__(
        self,
        *,
        types: Mapping[Hashable, str] | None = None,
        costs: ArrayLike | None = None,
        leaves: str = "histogram",
        gaussian_radius: float = 0.0,
        max_bins: int = 32,
        min_rows: int = 50,
        max_clusters: int = 8,
        smoothing: float = 300.0,
        tuning_steps: int = 50,
        penalty: float = 8.0,
        random_state: int | np.random.RandomState | None = 0,
    ) -> None:
        self.types = types
        self.costs = costs
        self.leaves = leaves
        self.gaussian_radius = gaussian_radius
        self.max_bins = max_bins
        self.min_rows = min_rows
        self.max_clusters = max_clusters
        self.smoothing = smoothing
        self.tuning_steps = tuning_steps
        self.penalty = penalty
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        self._check_parameters()
        table = self._table(X, reset=True)
        self.classes_, labels = _read_labels(y)
        check_consistent_length(table, labels)
        self.columns_ = infer_columns(table, self.types or {})
        for column in self.columns_:
            if column.note:
                outcome = ", so it is ignored" if column.kind == IGNORED else ""
                _logger.info("Column %r %s%s.", column.name, column.note, outcome)
        rows, _ = encode(self.columns_, table)
        sizes = [column.size for column in in_use(self.columns_)]
        settings = structure.Settings(*(getattr(self, name) for name in structure.Settings._fields))
        root = structure.learn(rows, labels, sizes, settings, check_random_state(self.random_state))
        # Before the slow part, as this checks the costs.
        self.network_ = Decider(Network(root), len(sizes), self.costs).network
        if self.tuning_steps:
            self.network_ = Network(tune(root, rows, labels, self.tuning_steps, self.penalty))
        return self

    @property
    def decider_(self) -> Decider:
        """The network's decisions about the class, on rows from `evidence`."""
        check_is_fitted(self)
        return Decider(self.network_, max(self.network_.sizes), self.costs)

    def predict(self, X: ArrayLike) -> NDArray:
        """Returns the class of least expected cost; without `costs`, the likeliest."""
        choices = self.decider_.decide(self.evidence(X))
        return self.classes_[choices]

    def predict_log_proba(self, X: ArrayLike) -> Floats:
        rows = self.evidence(X)
        return self.network_.log_conditional(rows, self.decider_.variable)

    def predict_proba(self, X: ArrayLike) -> Floats:
        return np.exp(self.predict_log_proba(X))

    def probability_bounds(self, X: ArrayLike, epsilon: float) -> Bounds:
        """Returns bounds on `predict_proba` when the weights are contaminated by `epsilon`."""
        rows = self.evidence(X)
        return self.network_.conditional_bounds(rows, self.decider_.variable, epsilon)

    def credal_set(self, X: ArrayLike, epsilon: float) -> NDArray[np.bool_]:
        """Returns `[rows, classes]`: the classes that no other dominates at `epsilon`."""
        return self.decider_.credal_set(self.evidence(X), epsilon)

    def robustness(self, X: ArrayLike) -> Floats:
        """Returns how much the weights can be contaminated before each prediction could change."""
        return self.decider_.robustness(self.evidence(X))

    def evidence(self, X: ArrayLike) -> Floats:
        """Returns the rows of `X` as `network_` takes them."""
        check_is_fitted(self)
        rows, unknown = encode(self.columns_, self._table(X, reset=False))
        warn_of_unknown(unknown)
        return rows

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.string = True
        return tags

    def _table(self, X: Any, reset: bool) -> pd.DataFrame:
        if isinstance(X, pd.DataFrame):
            if X.columns.has_duplicates:
                name = X.columns[X.columns.duplicated()][0]
                raise InputError(f'the table has two columns named "{name}".')
            if reset:
                validate_data(self, X, skip_check_array=True)
            if reset or hasattr(self, "feature_names_in_"):
                return X
        # NumPy would make text of the numbers in a list that also holds text.
        dtype = object if isinstance(X, list | pd.DataFrame) else None
        array = validate_data(self, X, reset=reset, dtype=dtype, ensure_all_finite=False)
        return pd.DataFrame(array, columns=None if reset else [c.name for c in self.columns_])

    def _check_parameters(self) -> None:
        if self.leaves not in ("histogram", "gaussian"):
            raise InputError(f'leaves must be "histogram" or "gaussian", not {self.leaves!r}.')
        for name, (kind, least) in _LEAST.items():
            value = getattr(self, name)
            if not (isinstance(value, kind) and least <= value < np.inf):
                number = "whole number" if kind is Integral else "number"
                raise InputError(f"{name} must be a {number} from {least}, not {value!r}.")


def warn_of_unknown(unknown: collections.Counter[str]) -> None:
    for name, count in unknown.items():
        _logger.warning(
            "Column %r: cells of an unknown category, read as missing: %d.", name, count
        )


def _read_labels(y: ArrayLike) -> tuple[NDArray, NDArray[np.intp]]:
    labels = column_or_1d(y, warn=True)
    if not len(labels):
        raise InputError("there are no rows to learn from.")
    if missing := pd.isna(labels).sum():
        raise InputError(f"y is missing (NaN or None) in {missing} of its {len(labels)} rows.")
    check_classification_targets(labels)
    classes, codes = np.unique(labels, return_inverse=True)
    if len(classes) > MAX_CLASSES:
        raise InputError(f"y has {len(classes):,} classes; the limit is {MAX_CLASSES}.")
    return classes, codes
