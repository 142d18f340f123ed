"""Writes SNLI and MultiNLI together, as FOLDER/train.jsonl and FOLDER/validation.jsonl.

DAM_IBP_DATA=... python benchmarks/join_nli.py FOLDER
"""

import json
import sys
from pathlib import Path

from common import nli_folder

from dam_ibp.data.corpora import Corpus
from dam_ibp.files import atomic

for split in ("train", "validation"):
    lines = [
        json.dumps({**dict(zip(pair.inputs, pair.texts, strict=True)), "label": pair.label}) + "\n"
        for name in ("snli", "multi_nli")
        for pair in Corpus(name, split, nli_folder())
    ]
    atomic.write_text(Path(sys.argv[1]) / f"{split}.jsonl", "".join(lines))
