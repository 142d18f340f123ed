"""Runs docs/tutorial.md on SST-2, and holds its model to brute force on the short test sentences.

DAM_IBP_DATA=... python benchmarks/tutorial.py
"""

import contextlib
import re
import tempfile
from pathlib import Path

import numpy as np
from common import nli_folder

from dam_ibp import layers

PAGE = Path(__file__).parents[1].resolve() / "docs" / "tutorial.md"
LONGEST = 10


def main() -> None:
    names: dict = {}
    files = list((nli_folder().resolve().parent / "text").glob("sst2_*.tsv"))
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for path in files:
            Path(path.name).symlink_to(path)
        for block in re.findall(r"^```python\n(.*?)^```", PAGE.read_text(), re.DOTALL | re.M):
            exec(block, names)
    print("chosen:", names["tuner"].get_best_hyperparameters()[0].values)

    model = names["exact"]
    sentences = [row[row > 0] for row in names["test"][0] if 1 < np.count_nonzero(row) <= LONGEST]
    checked = sum(layers.check_bounds(model, words, np.array) for words in sentences)
    print(f"{checked:,} reductions of {len(sentences)} test sentences are inside their boxes")


if __name__ == "__main__":
    main()
