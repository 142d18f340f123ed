"""Stops a fit where the usual reading of a file would merge or lose what may be real values."""

import re
from pathlib import Path

import pandas as pd
from scipy import stats

from dam_ibp.credal.tables.case_file import CaseBatch
from dam_ibp.credal.tables.columns import MIN_CATEGORY_ROWS
from dam_ibp.credal.tables.spellings import spelling_key
from dam_ibp.files.errors import error_at

_SIGNIFICANCE = 1e-4
_MARKED_ROWS = 5  # Fewer could not be learnt as a class.
_CODE = re.compile(r"(?!(?:YES|NO|TRUE|FALSE)$)[A-Z]{2,6}")


def check_markers(
    path: Path, batch: CaseBatch, table: pd.DataFrame, label: str, markers: tuple[str, ...]
) -> None:
    """`NA` may be a class, or North America among other codes.

    Args:
        table: the text columns of `batch`, with None where a cell was taken for missing.
    """
    for name, values in table.items():
        cells = batch.cells[name][values.index[values.isna()]]
        counts = cells[cells != ""].value_counts()
        for cell in counts.index[counts >= _MARKED_ROWS]:
            codes = cell == "NA" and values.notna().any()
            if name == label or (codes and all(map(_CODE.fullmatch, values.dropna().unique()))):
                others = ",".join(m for m in markers if spelling_key(m) != spelling_key(cell))
                cause = (
                    f'"{cell}" in column "{name}" ({counts[cell]:,} rows) may be a value, or mean '
                    f"that there is none. For a value give --missing='{others}', and otherwise "
                    f"--missing='{','.join(markers)}'."
                )
                raise error_at(path, batch.lines[cells.index[cells == cell][0]], cause)


def check_letter_case(path: Path, lines: pd.Series, table: pd.DataFrame, label: str) -> None:
    """`AAA` and `Aaa` may differ, if they go with different classes or both are common classes."""
    classes = unify_spellings(table[label], match_case=False)
    for name, column in table.items():
        values = unify_spellings(column, match_case=True)
        counts = values.value_counts()
        keys = counts.index.map(spelling_key)
        shared = keys.duplicated(keep=False)
        for _, group in counts[shared].groupby(keys[shared]):
            if name == label:
                differ = group.iloc[1] >= max(MIN_CATEGORY_ROWS, group.sum() / 4)
            else:
                differ = group.sum() >= MIN_CATEGORY_ROWS and _predicts(values, group, classes)
            if differ:
                first, second = group.index[:2]
                cause = (
                    f'"{second[:40]}" and "{first[:40]}" in column "{name}" may be one value or '
                    "two. Give --letter_case=match to keep them apart, or --letter_case=ignore."
                )
                raise error_at(path, lines[(values == second).idxmax()], cause)


def unify_spellings(cells: pd.Series, match_case: bool) -> pd.Series:
    """Gives `Yes`, `yes` and `YES` whichever spelling is commonest."""
    counts = cells.value_counts().to_dict()
    usual: dict[str, str] = {}
    for text in sorted(counts, key=lambda text: (-counts[text], text)):
        usual.setdefault(spelling_key(text, match_case), text)
    return cells.map({text: usual[spelling_key(text, match_case)] for text in counts})


def _predicts(values: pd.Series, spellings: pd.Series, classes: pd.Series) -> bool:
    chosen = values.isin(spellings.index)
    joint = pd.crosstab(values[chosen], classes[chosen])
    # The G-test, as Pearson's takes one stray spelling in a rare class for strong evidence.
    test = stats.chi2_contingency(joint, correction=False, lambda_="log-likelihood")
    return bool(test.pvalue < _SIGNIFICANCE)
