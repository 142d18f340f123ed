"""Reads a file of new cases for a fitted model, with or without their labels."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from dam_ibp.credal.model_dir import Roles, TableModel
from dam_ibp.credal.spn.arrays import Ints
from dam_ibp.credal.tables.case_file import CaseBatch, CaseFile, Source
from dam_ibp.credal.tables.columns import EncodedTable, encode, needed
from dam_ibp.credal.tables.quantities import Quantity
from dam_ibp.credal.tables.spellings import Lookup
from dam_ibp.files.errors import error_at

BLANK, _UNKNOWN = -1, -2


class NewCases(CaseFile):
    """A file that has the columns of a fitted model. `features` spells them as the file does."""

    def __init__(self, model: TableModel, source: Source) -> None:
        self._columns = needed(model.automation.classifier.columns_)
        names = [column.name for column in self._columns]
        super().__init__(source, names)
        self.features = self.require(names, "that the model needs")

    def find_role(self, asked: str | None, fitted: str | None) -> str | None:
        """Returns a column that must be there if it is `asked` for, and may be if `fit` had it."""
        if asked:
            return self.require([asked], "that a flag names")[0]
        return self.find(fitted) if fitted else None

    def encode(self, batch: CaseBatch) -> tuple[CaseBatch, EncodedTable]:
        """Returns the rows that are not skipped, as text and as the network takes them."""
        found = dict(zip(self.features, self._columns, strict=True))
        quantities = {n: Quantity(c.unit, c.limits, c.whole) for n, c in found.items() if c.limits}
        table = self.parse(batch, [name for name in found if name not in quantities], quantities)
        table = table.rename(columns=lambda name: found[name].name)
        return batch.take(table.index), encode(self._columns, table)


class Labelled(NamedTuple):
    """The rows that have a label.

    Attributes:
        cells: their text, indexed by row number.
        expert: the expert's classes, and `BLANK` where there is none.
        unlabelled: how many rows were left out for having no label.
    """

    cells: pd.DataFrame
    table: EncodedTable
    labels: Ints
    expert: Ints
    times: pd.Series | None
    unlabelled: int


def read_labelled(model: TableModel, file: NewCases, roles: Roles) -> Labelled:
    """`roles` spells its columns as the file does."""
    batch, table = file.encode(file.whole([*file.features, *roles.names()]))
    labels, expert = (_classes(model, file, batch, name) for name in (roles.label, roles.expert))
    for row in np.flatnonzero((labels == _UNKNOWN) | (expert == _UNKNOWN)):
        name = roles.label if labels[row] == _UNKNOWN else roles.expert
        cell, known = batch.cells[name].iloc[row][:40], ", ".join(model.class_names)
        cause = f'"{cell}" in column "{name}" is not one of the classes {known}.'
        file.skip(error_at(file.path, batch.lines.iloc[row], cause))
    unlabelled = int(((labels == BLANK) & (expert != _UNKNOWN)).sum())
    keep, times = (labels >= 0) & (expert != _UNKNOWN), None
    if roles.time:
        times = file.times(batch.take(batch.cells.index[keep]), roles.time)
        keep = batch.cells.index.isin(times.index)
    if not keep.any():
        raise error_at(file.path, None, f'has no row with a label in column "{roles.label}".')
    cells = batch.cells[keep]
    return Labelled(cells, table.take(keep), labels[keep], expert[keep], times, unlabelled)


def _classes(model: TableModel, file: NewCases, batch: CaseBatch, column: str | None) -> Ints:
    if column is None:
        return np.full(len(batch.cells), BLANK)
    lookup = Lookup(model.class_names, model.automation.classifier.match_case)
    index, texts = pd.factorize(file.text(batch.cells[column]))
    codes = [_UNKNOWN if code is None else code for code in map(lookup.find, texts)]
    return np.array([*codes, BLANK])[index]
