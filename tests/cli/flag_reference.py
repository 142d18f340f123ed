"""Writes docs/training-flags.md from the flags themselves: `python -m tests.cli.flag_reference`."""

import dataclasses
from pathlib import Path

from dam_ibp.cli import train_flags
from dam_ibp.models.training_config import TrainingConfig
from dam_ibp.training.config import KINDS, SweepConfig

PAGE = Path(__file__).parents[2] / "docs" / "training-flags.md"
OPENING = """# The training flags

These are all the flags of `dam-ibp-train`. [Train and tune](training.md) explains how they work
together. A flagfile can change any default. To turn off a switch such as `--fold`, give `--nofold`.

This page is made from the flags by `python -m tests.cli.flag_reference`."""


def section(title, flags):
    """`flags` maps each name to its default and its help."""
    lines = [f"## {title}", "", "| Flag | Default | Meaning |", "|---|---|---|"]
    for name, (default, meaning) in flags.items():
        if isinstance(default, bool):
            default = "on" if default else "off"
        elif isinstance(default, list | tuple):
            default = ",".join(map(str, default))
        shown = f"{default:.4g}" if isinstance(default, float) else default
        cells = f"`--{name}`", "" if shown in (None, "") else f"`{shown}`", meaning
        lines.append(f"| {' | '.join(cell.replace('|', '&#124;') for cell in cells)} |")
    return "\n".join(lines)


def settings(kind):
    return {
        name: (
            getattr(kind, name),
            f"<{'|'.join(each.choices)}>: " * bool(each.choices) + each.help,
        )
        for name, each in kind.settings().items()
    }


def with_choices(flags):
    """absl starts the help of a choice with `<a|b>: `."""
    for name, (default, meaning) in flags.items():
        if meaning.startswith("<"):
            choices, _, meaning = meaning[1:].partition(">: ")
            meaning += f" One of `{'`, `'.join(choices.split('|'))}`."
        yield name, (default, meaning)


def page():
    values = train_flags.define()
    untaught = set(values)
    train_flags.define_teaching(values)
    swept = {field.name for field in dataclasses.fields(SweepConfig)}
    of_kinds = {name for kind in KINDS.values() for name in kind.config.settings()}

    def flags(names):
        return {name: (values[name].default, values[name].help) for name in values if name in names}

    shared = settings(TrainingConfig)
    sections = {
        "The data and the command": flags(untaught - swept - of_kinds),
        "Every kind of model": shared,
        **{
            f"With `--kind={name}`": {
                key: each for key, each in settings(kind.config).items() if shared.get(key) != each
            }
            for name, kind in KINDS.items()
        },
        "Sweeps": flags(swept),
        "A teacher": flags(set(values) - untaught),
    }
    tables = (section(title, dict(with_choices(each))) for title, each in sections.items())
    return "\n\n".join([OPENING, *tables]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
