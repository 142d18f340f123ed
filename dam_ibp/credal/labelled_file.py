"""Reads a whole file of labelled cases for a fitted model."""

from typing import NamedTuple

import numpy as np
import pandas as pd

from dam_ibp.credal.model_dir import Roles, TableModel
from dam_ibp.credal.score_file import NewCases
from dam_ibp.credal.spn.credal_sets import Floats
from dam_ibp.credal.spn.evidence import Ints
from dam_ibp.credal.tables.case_file import CaseBatch
from dam_ibp.credal.tables.columns import EncodedTable
from dam_ibp.credal.tables.spellings import Lookup
from dam_ibp.files.errors import error_at

BLANK, _UNKNOWN = -1, -2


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
    times: Floats | None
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
        dated = file.times(batch.take(batch.cells.index[keep]), roles.time)
        keep, times = batch.cells.index.isin(dated.index), dated.to_numpy()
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
