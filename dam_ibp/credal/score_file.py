"""Scores a file of new cases, in memory that does not grow with its length."""

import collections
import logging
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from dam_ibp.credal.automation.automate import Assessment
from dam_ibp.credal.automation.drift import NewRowNotes
from dam_ibp.credal.model_dir import TableModel
from dam_ibp.credal.new_cases import NewCases
from dam_ibp.credal.spn.arrays import Bools
from dam_ibp.credal.tables.case_file import Source
from dam_ibp.files.spreadsheet import write_csv

HEADER = ("row", "prediction", "probability", "robustness", "credal_set", "automate", "held")

_logger = logging.getLogger(__name__)


def score_file(
    model: TableModel,
    source: Source,
    output: Path,
    epsilon: float | None = None,
    id_column: str | None = None,
) -> collections.Counter[str]:
    """Writes a CSV line for each row of `source`, and counts the rows by `held`.

    Args:
        epsilon: where to take the credal sets; by default at `model.epsilon`.
    """
    file, automation = NewCases(model, source), model.automation
    ids = [name] if (name := file.find_role(id_column, model.roles.id)) else []
    titles = ["id" if name in HEADER else name for name in ids]
    epsilon = model.epsilon if epsilon is None else epsilon
    counts: collections.Counter[str] = collections.Counter()
    notes = NewRowNotes(automation.classifier.columns_, automation.held_out)

    def lines() -> Iterator[Sequence[object]]:
        yield [HEADER[0], *titles, *HEADER[1:]]
        for batch in file.batches([*file.features, *ids]):
            (cells, _), table = file.encode(batch)
            found = automation.assess(table)
            members = automation.classifier.decider_.credal_set(table.rows, epsilon)
            results = _cells(model.class_names, found, members)
            yield from zip(cells.index, *(cells[name] for name in ids), *results, strict=True)
            counts.update(found.held)
            notes.add(table)

    write_csv(output, lines())
    notes.log()
    if file.skipped:
        _logger.warning("Rows skipped: %d.", file.skipped)
    return counts


def _cells(names: list[str], found: Assessment, members: Bools) -> list[Sequence[object]]:
    """Returns the columns of `HEADER` after the first."""
    escaped = pd.Series(names).str.replace(r"[\\|]", r"\\\g<0>", regex=True).to_numpy()
    sets, index = np.unique(members, axis=0, return_inverse=True)
    joined = ["|".join(escaped[chosen]) for chosen in sets]
    return [
        [names[choice] for choice in found.choices],
        [f"{value:.9f}" for value in found.probability.tolist()],
        # Rounded down, so that the figure written is never above the truth.
        [f"{value:.9f}" for value in (np.floor(found.robustness * 1e9) / 1e9).tolist()],
        [joined[position] for position in index],
        np.where(found.held == "", "true", "false").tolist(),
        found.held.tolist(),
    ]
