"""The scikit-learn estimator."""

import dataclasses
import logging
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_consistent_length, check_random_state, column_or_1d
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from dam_ibp.credal.learn.settings import Settings
from dam_ibp.credal.learn.structure import learn
from dam_ibp.credal.spn.arrays import Bools, Floats, Ints
from dam_ibp.credal.spn.decisions import Decider
from dam_ibp.credal.spn.network import CredalBounds, Network
from dam_ibp.credal.tables.columns import Column, EncodedTable, encode, in_use, infer_columns
from dam_ibp.files.errors import InputError

MAX_CLASSES = 100

_logger = logging.getLogger(__name__)


@dataclasses.dataclass(kw_only=True, eq=False, repr=False)
class CredalClassifier(Settings, ClassifierMixin, BaseEstimator):
    """A sum-product network for tables, which says how robust each of its predictions is.

    Takes DataFrames or arrays of numbers and text, with NaN or None for a missing value. A
    DataFrame's columns are found by name. A category counts as missing unless ten or more
    training rows had it.

    Args:
        types: "categorical", "continuous" or "ignored", by column name (or index, for an array).
            Other columns are continuous if they hold numbers or dates, and categorical if not.
            Those that are empty, constant or like an id are ignored.
        costs: `[classes, classes]` in the order of `classes_`: the cost when the truth is the row
            and the prediction is the column. It moves predictions, and not probabilities.
        match_case: whether a category in another letter case is an unknown one. It is anyway in a
            column whose training rows have both `AAA` and `Aaa`.
        leaves: "histogram" or "gaussian", for continuous columns.
        gaussian_radius: how far a Gaussian's mean may shift, in its column's standard deviations.
        max_bins: the most bins in a histogram.
        trees: how many times the rows are split into regions, each with weights of its own.
        min_rows: the fewest rows in a region. It has ten or more for each class in any case.
        max_clusters: the most regions in one tree.
        smoothing: how many rows are added to a leaf's counts.
        tuning_steps: the most steps spent fitting a region's weights to predict the class. With
            0, the network is a plain density estimate: naive Bayes.
        penalty: how firmly that fitting holds the weights where they were.
        random_state: seeds the choice of splits.

    Attributes:
        classes_: the labels, sorted.
        columns_: how each column is read, and why any is ignored.
        network_: the learnt tree. Its variables are the columns in use, then the class.
    """

    types: Mapping[Hashable, str] | None = None
    costs: ArrayLike | None = None
    match_case: bool = False
    random_state: int | np.random.RandomState | None = 0

    def fit(self, X: ArrayLike, y: ArrayLike, ignored: Iterable[Column] = ()) -> Self:
        """`ignored` describes columns to leave out, for reasons that `X` alone may not show."""
        self.check()
        table = self._table(X, reset=True)
        self.classes_, labels = read_labels(y)
        check_consistent_length(table, labels)
        given = {column.name: column for column in ignored}
        inferred = infer_columns(table, self.types or {}, self.match_case)
        self.columns_ = [given.get(column.name, column) for column in inferred]
        for column in self.columns_:
            if column.note and not column.used:
                _logger.info("Column %r %s, so it is ignored.", column.name, column.note)
        sizes = [column.size for column in in_use(self.columns_)]
        rows, random = encode(self.columns_, table).rows, check_random_state(self.random_state)
        network = Network(learn(rows, labels, sizes, self, random))
        self.network_ = Decider(network, len(sizes), self.costs).network  # This checks the costs.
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

    def probability_bounds(self, X: ArrayLike, epsilon: float) -> CredalBounds:
        """Returns bounds on `predict_proba` when the weights are contaminated by `epsilon`."""
        rows = self.evidence(X)
        return self.network_.conditional_bounds(rows, self.decider_.variable, epsilon)

    def credal_set(self, X: ArrayLike, epsilon: float) -> Bools:
        """Returns `[rows, classes]`: the classes that no other dominates at `epsilon`."""
        return self.decider_.credal_set(self.evidence(X), epsilon)

    def robustness(self, X: ArrayLike) -> Floats:
        """Returns how much the weights can be contaminated before each prediction could change."""
        return self.decider_.robustness(self.evidence(X))

    def evidence(self, X: ArrayLike) -> Floats:
        """Returns the rows of `X` as `network_` takes them."""
        encoded = self.encode(X)
        for column, count in zip(in_use(self.columns_), encoded.unknown.sum(axis=0), strict=True):
            if count:
                message = "Column %r: cells of an unknown category, read as missing: %d."
                _logger.warning(message, column.name, count)
        return encoded.rows

    def encode(self, X: ArrayLike) -> EncodedTable:
        """Returns `evidence`, and the cells that are unlike those of training."""
        check_is_fitted(self)
        return encode(self.columns_, self._table(X, reset=False))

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
            if reset or self._finds_by_name(X):
                return X
        # NumPy would make text of the numbers in a list that also holds text.
        dtype = object if isinstance(X, list | pd.DataFrame) else None
        array = validate_data(self, X, reset=reset, dtype=dtype, ensure_all_finite=False)
        return pd.DataFrame(array, columns=None if reset else [c.name for c in self.columns_])

    def _finds_by_name(self, table: pd.DataFrame) -> bool:
        """An array's columns are named 0, 1, 2; a table with none of those names goes by place."""
        names = [column.name for column in self.columns_]
        numbered = names == [str(number) for number in range(len(names))]
        return not numbered or not set(names).isdisjoint(map(str, table.columns))


def read_labels(y: ArrayLike) -> tuple[NDArray, Ints]:
    """Returns the classes, sorted, and each row's number among them."""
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
