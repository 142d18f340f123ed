"""Trains what is missing, and writes the paper's tables and figure with ours beside them.

  python -m dam_ibp.reproduce --profile=small|paper --out=DIR [--data_dir=DIR]

  --profile   small takes a few hours on two cores; paper is the full protocol, for GPUs
  --rows      only these rows, so that several processes can share the work
  --shipped   measure the shipped models in their rows, and do not train them again

A row that has a summary in DIR/rows is not run again. The same command resumes an interrupted run.
"""

from collections.abc import Sequence
from pathlib import Path

from absl import flags

from dam_ibp.cli import command, options, runtime, train_flags
from dam_ibp.files import atomic
from dam_ibp.files.errors import error_at
from dam_ibp.models.dam.training.config import DamConfig
from dam_ibp.reproduce.rows import FORMAT, PROFILES, RowName
from dam_ibp.training.config import DataConfig

_SAMPLE = 2000


def main(argv: Sequence[str] | None = None) -> int:
    values = flags.FlagValues()
    flag = options.Definer(values)
    flags.DEFINE_enum("profile", "small", list(PROFILES), "The budget.", flag_values=values)
    flag.text("out", "Where the tables, the figures and each row's summary go.")
    flag.text("models", "Where the models and their verdicts go. OUT/models, if not set.")
    flag.text("data_dir", "The tensorflow-datasets directory, or a folder of the corpora's TSVs.")
    flag.words("rows", "The rows to run. All, if not set.")
    flag.count("sample", f"Pairs for the costly verifiers. Else {_SAMPLE:,}, or all for paper.")
    flag.switch("shipped", "Measure the shipped models in their rows, and do not train them.")
    flag.text("train_flags", "A flagfile whose lines override those of every row.")
    flag.count("threads", "How many CPU threads to use. All, if not set.")
    return command.run(__doc__, values, lambda words: _reproduce(values, words), argv)


def _reproduce(values: flags.FlagValues, words: list[str]) -> None:
    options.refuse_extra(words)
    if not values.out:
        raise flags.Error("--out is required.")
    known = PROFILES[values.profile]
    if unknown := set(values.rows) - set(known):
        raise flags.Error(f"--rows names {min(unknown)}. The rows are {', '.join(known)}.")
    out = Path(values.out)
    atomic.check_writable(out / "README.md")
    paths = {name: out / "rows" / f"{name}.json" for name in known}
    for path in filter(Path.exists, paths.values()):
        if FORMAT.read(path).get("profile") != values.profile:
            raise error_at(path, None, "belongs to another --profile. Choose a new --out.")

    def recipe(name: str) -> tuple[DataConfig, DamConfig]:
        folder = "flags/paper" if values.profile == "paper" else "flags"
        flagfile, seed = RowName.of(name)
        paths = (f"{folder}/{flagfile}.cfg", values.train_flags)
        lines = [f"--flagfile={path}" for path in paths if path]
        lines += [] if seed is None else [f"--seed={seed}"]
        command.parse(row := train_flags.define(), lines)
        row.data_dir = values.data_dir
        data, config, _ = train_flags.read(row)
        if not isinstance(config, DamConfig):
            raise flags.Error("--train_flags may not change --kind.")
        return data, config

    for name in values.rows or known:
        if not paths[name].exists():
            runtime.start_tensorflow(values.threads, values.threads)
            from dam_ibp.reproduce.study import Study

            sample = values.sample or (_SAMPLE if values.profile == "small" else None)
            models = Path(values.models or out / "models")
            study = Study(recipe, models, sample, values.threads, values.shipped)
            FORMAT.write(paths[name], {"profile": values.profile, **study.row(name)})

    from dam_ibp.report import study_page

    rows = {name: FORMAT.read(path) for name, path in paths.items() if path.exists()}
    for filename, text in study_page.files(rows).items():
        atomic.write_text(out / filename, text)
    print(f"Wrote {out / 'README.md'}, from {len(rows)} of {len(known)} rows.")
