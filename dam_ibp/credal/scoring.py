"""Scores a file of new cases, in memory that does not grow with its length."""

import collections
import csv
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from dam_ibp.credal.cases import Batch, CaseFile, Source
from dam_ibp.credal.classifier import warn_of_unknown
from dam_ibp.credal.columns import CONTINUOUS, encode, in_use
from dam_ibp.credal.decisions import probability_of
from dam_ibp.credal.evidence import Ints
from dam_ibp.credal.model_dir import Model
from dam_ibp.credal.quantities import Quantity
from dam_ibp.credal.weights import Floats
from dam_ibp.files.atomic import replacing
from dam_ibp.files.grid import as_cell
from dam_ibp.files.spreadsheet import safe_cell

HEADER = ("row", "prediction", "probability", "robustness", "credal_set", "automate")
DEFAULT_EPSILON = 0.01

_logger = logging.getLogger(__name__)


class Scored(NamedTuple):
    """A batch of a file, and what the model makes of each row."""

    batch: Batch
    rows: Floats
    choices: Ints
    log_probabilities: Floats
    robustness: Floats
    automate: NDArray[np.bool_]


class Counts(NamedTuple):
    scored: int
    automated: int


def open_cases(model: Model, source: Source) -> CaseFile:
    return CaseFile(source, [column.name for column in in_use(model.classifier.columns_)])


def class_names(model: Model) -> list[str]:
    return [as_cell(label) for label in model.classifier.classes_.tolist()]


def find_role(file: CaseFile, asked: str | None, fitted: str | None) -> str | None:
    """Returns a column that must be there if it is `asked` for, and may be if `fit` had it."""
    if asked:
        return file.require([asked], "that a flag names")[0]
    return file.find(fitted) if fitted else None


def score_batches(model: Model, file: CaseFile, carried: Sequence[str]) -> Iterator[Scored]:
    """Yields the file's rows, scored, with the cells of the columns `carried`."""
    columns, decider = in_use(model.classifier.columns_), model.classifier.decider_
    names = file.require([column.name for column in columns], "that the model needs")
    found = dict(zip(names, columns, strict=True))
    quantities = {
        name: Quantity(column.unit, column.limits)
        for name, column in found.items()
        if column.kind == CONTINUOUS
    }
    texts = [name for name in names if name not in quantities]
    unknown: collections.Counter[str] = collections.Counter()
    withheld = 0
    for batch in file.batches([*names, *carried]):
        table = file.parse(batch, texts, quantities).rename(columns=lambda name: found[name].name)
        rows, unseen = encode(columns, table)
        unknown += unseen
        choices, robustness = decider.decide(rows), decider.robustness(rows)
        log_probabilities = decider.network.log_conditional(rows, decider.variable)
        automate = np.zeros(len(rows), dtype=bool)
        if model.threshold and model.gaps:
            sure = model.threshold.automates(robustness, probability_of(choices, log_probabilities))
            automate = sure & model.gaps.cover(rows)
            withheld += int(sure.sum() - automate.sum())
        yield Scored(
            Batch(batch.cells.loc[table.index], batch.lines.loc[table.index]),
            rows,
            choices,
            log_probabilities,
            robustness,
            automate,
        )
    warn_of_unknown(unknown)
    if withheld:
        _logger.warning("Rows not automated, for gaps that training lacked: %d.", withheld)
    if file.skipped:
        _logger.warning("Rows skipped: %d.", file.skipped)


def score_file(
    model: Model,
    source: Source,
    output: Path,
    epsilon: float | None = None,
    id_column: str | None = None,
) -> Counts:
    """Writes a CSV line for each row of `source`.

    Args:
        epsilon: where to take the credal sets. By default at the model's threshold, if that is on
            robustness, so that an automated row has one class left.
    """
    if epsilon is None:
        epsilon = (model.threshold and model.threshold.robustness) or DEFAULT_EPSILON
    file = open_cases(model, source)
    ids = [name] if (name := find_role(file, id_column, model.roles.id)) else []
    titles = ["id" if name in HEADER else safe_cell(name) for name in ids]
    scored = automated = 0
    with replacing(output) as scratch, scratch.open("w", encoding="utf-8", newline="") as stream:
        writer = csv.writer(stream)
        writer.writerow([HEADER[0], *titles, *HEADER[1:]])
        for part in score_batches(model, file, ids):
            cells = part.batch.cells
            carried = [map(safe_cell, cells[name]) for name in ids]
            writer.writerows(zip(cells.index, *carried, *_cells(model, part, epsilon), strict=True))
            scored, automated = scored + len(cells), automated + int(part.automate.sum())
    return Counts(scored, automated)


def _cells(model: Model, part: Scored, epsilon: float) -> list[Sequence[object]]:
    """Returns the columns of `HEADER` after the first."""
    names = np.array(class_names(model), dtype=object)
    escaped = pd.Series(names).str.replace(r"[\\|]", r"\\\g<0>", regex=True).to_numpy()
    members = model.classifier.decider_.credal_set(part.rows, epsilon)
    sets, index = np.unique(members, axis=0, return_inverse=True)
    joined = [safe_cell("|".join(escaped[chosen])) for chosen in sets]
    safe = [safe_cell(name) for name in names]
    probability = probability_of(part.choices, part.log_probabilities)
    return [
        [safe[choice] for choice in part.choices],
        [f"{value:.9f}" for value in probability.tolist()],
        # Rounded down, so that the figure written is never above the truth.
        [f"{value:.9f}" for value in (np.floor(part.robustness * 1e9) / 1e9).tolist()],
        [joined[position] for position in index],
        np.where(part.automate, "true", "false").tolist(),
    ]
