"""Trains a model.

  dam-ibp-train --flagfile=flags/snli_ibp.cfg --model_dir=DIR
  dam-ibp-train --flagfile=flags/finetune.cfg --train_file=FILE --model_dir=DIR
  dam-ibp-train --flagfile=flags/teach.cfg --teacher=hf:NAME --train_file=FILE --model_dir=DIR
  dam-ibp-train --flagfile=flags/guard.cfg --model=hf:NAME --train_file=FILE --model_dir=DIR

  data    --dataset=snli|multi_nli [--data_dir=DIR]   or   --train_file=F [--validation_file=F]
          a file holds pairs (premise, hypothesis, label) or single texts (text, label)
  method  --method=NAME   --loss_weight=W   --steps=N   --seed=N
{methods}
  start   --embeddings=FILE|HUB_NAME|random   or   --init_from=DIR|shipped
  teach   --teacher=hf:NAME|py:MODULE:FUNCTION   [--unlabelled_file=F]   [--edits=N]
  choice  --select_by=accuracy|verified_accuracy|paper_verified_accuracy   --sweep=grid|hyperband

The same command resumes an interrupted run. `tensorboard --logdir=DIR` shows it.
"""

import logging
import textwrap
from collections.abc import Sequence
from pathlib import Path

from absl import flags

from dam_ibp.cli import command, options, runtime, train_flags
from dam_ibp.data.examples import Example
from dam_ibp.files import atomic
from dam_ibp.models.dam.training.config import METHODS
from dam_ibp.report.plain_text import plain
from dam_ibp.teaching.unlabelled import read_unlabelled
from dam_ibp.training.config import check_phase_in
from dam_ibp.training.data import check_vectors, read_data
from dam_ibp.training.directory import check_ours, settle

_logger = logging.getLogger(__name__)


def main(argv: Sequence[str] | None = None) -> int:
    values = train_flags.define()
    train_flags.define_teaching(values)
    names = textwrap.fill(f"NAME is {', '.join(METHODS)}, or py:MODULE:CLASS", 86)
    usage = __doc__.format(methods=textwrap.indent(names, " " * 10))
    return command.run(usage, values, lambda words: _train(values, words), argv)


def _train(values: flags.FlagValues, words: list[str]) -> None:
    options.refuse_extra(words)
    if not values.model_dir:
        raise flags.Error("--model_dir is required.")
    with atomic.as_private_as(values.train_file, values.validation_file, values.unlabelled_file):
        _run(values)


def _run(values: flags.FlagValues) -> None:
    teaching = train_flags.read_teaching(values)
    source, config, sweep = train_flags.read(values)
    directory = Path(values.model_dir)
    check_ours(directory, config)
    if source.dataset and not source.train_file:  # a corpus may come through TensorFlow
        runtime.start_tensorflow(values.threads, values.threads)
    unlabelled: list[Example] = []
    data = read_data(source, unlabelled if teaching else None)
    given = {name for name in values if values[name].present}
    if teaching:  # It reads all that the student does, and would take far longer over long texts.
        given.add("max_tokens")
    config = settle(directory, config, data, given)
    labelled, examples = data, len(data.train)
    if teaching:
        unlabelled += read_unlabelled(teaching, source.format, data.inputs)
        examples += len(unlabelled) + teaching.count_edits(data, len(unlabelled))
    config.check(data.inputs)
    check_phase_in(config, examples, "phase_in_steps")
    if sweep.sweep:
        sweep.check(config, examples)
    atomic.check_writable(directory / "run.json")
    # A run that goes on has its vectors, and so has a model to start from.
    if not ((directory / "vectors" / "table.npy").exists() or values.init_from):
        check_vectors(config.embeddings)

    runtime.start_tensorflow(values.threads, values.threads)
    own_method = values.method if values.method.startswith("py:") else None
    for own in filter(None, (values.model, values.teacher, own_method)):
        runtime.start_for(own, values.threads)
    _logger.info(f"training on {runtime.tensorflow_device()}")
    from dam_ibp.teaching import comparison, lesson
    from dam_ibp.training.baseline import tfidf_accuracy
    from dam_ibp.training.monitor import describe

    taught = teaching and lesson.prepare(teaching, data, unlabelled, config, directory)
    if taught:
        data = taught.data
    if sweep.sweep:
        from dam_ibp.training.sweep import run_sweep

        trained = run_sweep(data, config, sweep, directory)
    else:
        from dam_ibp.training.run import train

        trained = train(data, config, directory)
    if trained:
        print(
            f"Saved the model of step {trained.step:,} in {plain(str(directory))}: "
            f"validation {describe(trained.figures)}."
        )
        if taught:
            taught.credit(directory)
            print(comparison.table(*comparison.compare(taught, directory, values.threads)))
        if (baseline := tfidf_accuracy(labelled)) is not None:
            print(
                f"For comparison, TF-IDF with a linear classifier has a validation accuracy of "
                f"{baseline:.1%} on these texts, and this model {trained.figures['accuracy']:.1%}."
            )
