"""Trains what is missing, and writes the paper's tables and figure with ours beside them.

  python -m dam_ibp.reproduce --out=DIR [--rows=NAME_OR_FLAGFILE,...] [--seeds=N] [--data_dir=DIR]

  --profile   small takes hours on two cores; paper is the paper's protocol and grid, for GPUs
  --rows      only these rows: ours by name, and your own by their flagfiles
  --seeds     train each row so many times, and report the mean and standard deviation
  --dry_run   say how many runs and steps that is, and stop
  --shipped   measure the shipped models in their rows, and do not train them again

A row that has a summary in DIR/rows is not run again. The same command resumes an interrupted run.
"""

import dataclasses
import functools
import logging
from collections.abc import Mapping, Sequence
from pathlib import Path

from absl import flags

from dam_ibp.cli import command, options, runtime, train_flags
from dam_ibp.files import atomic
from dam_ibp.files.errors import InputError, error_at
from dam_ibp.models.dam.training.config import DamConfig
from dam_ibp.report.plain_text import plain
from dam_ibp.reproduce.rows import CONTROLS, FORMAT, PROFILES, SHIPPED, Recipe, StudyRow
from dam_ibp.training.data import check_vectors, read_data
from dam_ibp.training.directory import revised

_logger = logging.getLogger(__name__)

_SAMPLE = 2000


def main(argv: Sequence[str] | None = None) -> int:
    values = flags.FlagValues()
    flag = options.Definer(values)
    flags.DEFINE_enum("profile", "small", list(PROFILES), "The budget.", flag_values=values)
    flag.text("out", "Where the tables, the figures and each row's summary go.")
    flag.text("models", "Where the models and their verdicts go. OUT/models, if not set.")
    flag.text("data_dir", "The tensorflow-datasets directory, or a folder of the corpora's TSVs.")
    flag.words("rows", "The rows to run, by name or by flagfile. All of the profile, if not set.")
    flag.count("seeds", "How many seeds each row gets, counting up from its own. Else one.")
    flag.switch("dry_run", "Say how many runs and steps are left, and stop.")
    flag.count("sample", f"Pairs for the costly verifiers. Else {_SAMPLE:,}, or all for paper.")
    flag.switch("shipped", "Measure the shipped models in their rows, and do not train them.")
    flag.text("train_flags", "A flagfile whose lines override those of every row.")
    flag.count("threads", "How many CPU threads to use. All, if not set.")
    return command.run(__doc__, values, lambda words: _reproduce(values, words), argv)


def _reproduce(values: flags.FlagValues, words: list[str]) -> None:
    options.refuse_extra(words)
    if not values.out:
        raise flags.Error("--out is required.")
    out = Path(values.out)
    wanted = {row: _recipe(values, row) for row in _rows(values)}
    for path in out.glob("rows/*.json"):
        if FORMAT.read(path).get("profile") != values.profile:
            raise error_at(path, None, "belongs to another --profile. Choose a new --out.")
    missing = {row: recipe for row, recipe in wanted.items() if not _is_done(out, row, recipe)}
    if values.dry_run:
        print(_plan(missing, values.shipped))
        return
    from dam_ibp.reproduce import page  # It takes a second to import.

    page.check_ours(out)
    atomic.check_writable(out / "README.md")
    if missing:
        _logger.info(_plan(missing, values.shipped))
        _run(values, missing, out)

    order = {name: place for place, name in enumerate(PROFILES[values.profile])}
    paths = sorted(out.glob("rows/*.json"), key=lambda p: (order.get(p.stem, len(order)), p.stem))
    page.write({path.stem: FORMAT.read(path) for path in paths}, out)
    print(f"Wrote {plain(str(out / 'README.md'))}, from {len(paths)} rows.")


def _rows(values: flags.FlagValues) -> list[StudyRow]:
    try:
        named = [
            StudyRow.parse(word, values.profile) for word in values.rows or PROFILES[values.profile]
        ]
    except InputError as error:
        raise flags.Error(str(error)) from error
    rows: dict[str, StudyRow] = {}
    for first in named:
        for more in range(1 if first.recipe in CONTROLS else values.seeds or 1):
            row = first._replace(seed=first.seed + more)
            if rows.setdefault(row.name, row) != row:
                raise flags.Error(f"two flagfiles would both be the row {row.name}. Rename one.")
    return list(rows.values())


def _recipe(values: flags.FlagValues, row: StudyRow) -> Recipe:
    paths = filter(None, (*row.flagfiles(values.profile), values.train_flags))
    own = train_flags.define()
    options.refuse_extra(command.parse(own, [f"--flagfile={path}" for path in paths]))
    own.data_dir = values.data_dir or own.data_dir
    data, config, sweep = train_flags.read(own)
    if not isinstance(config, DamConfig):
        raise flags.Error(f"the row {row.name} may not change --kind.")
    if not data.dataset or data.format.rename_labels:
        cause = "needs a --dataset with its own labels, whose test pairs it is measured on."
        raise flags.Error(f"the row {row.name} {cause}")
    return Recipe(data, dataclasses.replace(config, seed=config.seed + row.seed), sweep)


def _summary(out: Path, row: StudyRow) -> Path:
    return out / "rows" / f"{row.name}.json"


def _is_done(out: Path, row: StudyRow, recipe: Recipe) -> bool:
    """Whether a row has its summary. One that other settings made is refused."""
    if not (path := _summary(out, row)).exists():
        return False
    before, now = FORMAT.read(path).get("settings", {}), recipe.settings()
    if "select_by" in revised(before, recipe.config):  # Its default was another.
        del before["select_by"]
    if changes := [f"--{k} was {value}" for k, value in before.items() if now.get(k) != value]:
        cause = f"was made with other settings ({'; '.join(changes)})."
        raise error_at(path, None, f"{cause} Restore them, or choose a new --out.")
    return True


def _plan(missing: Mapping[StudyRow, Recipe], shipped: bool) -> str:
    runs = steps = 0
    for row, (data, config, sweep) in missing.items():
        untrained = row.recipe in CONTROLS and "hypothesis_only" not in row.recipe
        if not (untrained or (shipped and row.name in SHIPPED)):
            runs += sweep.trials
            steps += sweep.trials * (config.steps or config.total_steps(len(read_data(data).train)))
    return f"Left to do: {len(missing)} rows, {runs} training runs, at most {steps:,} steps."


def _run(values: flags.FlagValues, missing: Mapping[StudyRow, Recipe], out: Path) -> None:
    models = Path(values.models or out / "models")
    runtime.start_tensorflow(values.threads, values.threads)
    for row, (_, config, _) in missing.items():
        if not (config.init_from or (models / row.name / "vectors").exists()):
            check_vectors(config.embeddings)
        if config.method.startswith("py:"):
            runtime.start_for(config.method, values.threads)
    from dam_ibp.reproduce.study import Study

    sample = values.sample or (_SAMPLE if values.profile == "small" else None)
    study = Study(
        functools.partial(_recipe, values), models, sample, values.threads, values.shipped
    )
    for row in missing:
        if not _summary(out, row).exists():  # another process may have made it meanwhile
            FORMAT.write(_summary(out, row), {"profile": values.profile, **study.row(row)})
