"""`dam_ibp.train`. It is here as its settings and its flagfile are flags, with the same parser."""

import csv
import io
import logging
import os
import re
import tempfile
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, TypeAlias

from absl import flags

from dam_ibp import api
from dam_ibp.api.evaluation import File
from dam_ibp.cli import command, train_flags
from dam_ibp.files.errors import InputError

Labelled: TypeAlias = Iterable[Mapping[str, Any]] | File

_logger = logging.getLogger(__name__)


def train(
    examples: Labelled | None,
    model_dir: File,
    *,
    flagfile: File | None = None,
    validation: Labelled | None = None,
    **settings: Any,
) -> api.Model:
    """Trains as `dam-ibp-train` does, and returns the model. The same call resumes a stopped run.

    Args:
        examples: a DataFrame, a list of mappings, or the path of a file. They have a `label`, and
            a `text` or a `premise` and a `hypothesis`. None is for `dataset=`.
        model_dir: where the model, its checkpoint and its logs go.
        flagfile: such as "flags/text.cfg", which is found wherever the package is installed.
        validation: the examples that choose the model. Without them, a tenth is held out.
        settings: any flags of the command. They win over the flagfile.
    """
    values = train_flags.define()
    train_flags.define_teaching(values)
    with tempfile.TemporaryDirectory() as folder:
        # Through a file, they are read by the command's rules, and have a hash to resume by.
        files = {
            "train_file": _as_file(examples, Path(folder, "examples.jsonl")),
            "validation_file": _as_file(validation, Path(folder, "validation.jsonl")),
        }
        named = [
            ("flagfile", flagfile),
            *settings.items(),
            *files.items(),
            ("model_dir", model_dir),
        ]
        try:
            command.parse(values, [_flag(*each) for each in named if each[1] is not None])
            job = train_flags.read_job(values)
            job.run(_logger.info)
        except flags.UnrecognizedFlagError as error:
            raise InputError(command.unknown_flag(error, values)) from None
        except flags.Error as error:
            raise InputError(str(error)) from None
        except InputError as error:
            if folder not in str(error):
                raise
            raise InputError(_without_files(str(error), folder)) from None
    return api.load(job.directory.absolute(), base=values.model)


def _as_file(examples: Labelled | None, path: Path) -> File | None:
    if examples is None or isinstance(examples, str | os.PathLike):
        return examples
    import pandas as pd  # slow to import

    if not isinstance(frame := examples, pd.DataFrame):
        rows = list(examples) if isinstance(examples, Iterable) else [examples]
        for row in rows:
            if not isinstance(row, Mapping):
                raise InputError(
                    "each example to train on must be a mapping, such as "
                    f"{{'text': 'Hello', 'label': 'greeting'}}. Received: {row!r:.80}."
                )
        frame = pd.DataFrame(rows)
    if frame.empty or not frame.columns.is_unique:
        raise InputError(f"the {path.stem} must have rows, and no column twice.")
    frame.to_json(path, orient="records", lines=True, date_format="iso", default_handler=str)
    return path


def _without_files(message: str, folder: str) -> str:
    """The user knows rows, which count from 0, and has never seen our file or its lines."""

    def place(found: re.Match[str]) -> str:
        return f"the {found[1]}" + (f", row {int(found[2]) - 1}" if found[2] else "")

    return re.sub(rf"{re.escape(folder + os.sep)}(\w+)\.jsonl(?:, line (\d+))?", place, message)


def _flag(name: str, value: object) -> str:
    if isinstance(value, list | tuple):
        csv.writer(line := io.StringIO(), lineterminator="").writerow(value)
        value = line.getvalue()
    return f"--{name}={value}"
