"""Trains a model.

  dam-ibp-train --flagfile=flags/text.cfg --train_file=FILE --model_dir=DIR
  dam-ibp-train --flagfile=flags/snli_ibp.cfg --model_dir=DIR
  dam-ibp-train --flagfile=flags/finetune.cfg --train_file=FILE --model_dir=DIR
  dam-ibp-train --flagfile=flags/teach.cfg --teacher=hf:NAME --train_file=FILE --model_dir=DIR
  dam-ibp-train --flagfile=flags/guard.cfg --model=hf:NAME --train_file=FILE --model_dir=DIR

  data    --dataset=snli|multi_nli [--data_dir=DIR]   or   --train_file=F [--validation_file=F]
          a file holds pairs (premise, hypothesis, label) or single texts (text, label)
  method  --method=NAME   --loss_weight=W   --steps=N   --seed=N
{methods}
  texts   --robust_to=typo:1,delete:1   [--substitutes=FILE]   (with flags/text.cfg)
  start   --embeddings=FILE|HUB_NAME|random   or   --init_from=DIR|shipped
  teach   --teacher=hf:NAME|py:MODULE:FUNCTION   [--unlabelled_file=F]   [--edits=N]
  choice  --select_by=accuracy|verified_accuracy|paper_verified_accuracy   --sweep=grid|hyperband

The same command resumes an interrupted run. `tensorboard --logdir=DIR` shows it.
"""

import logging
import textwrap
from collections.abc import Sequence

from absl import flags

from dam_ibp.cli import command, options, runtime, train_flags
from dam_ibp.models.dam.training.config import METHODS

_logger = logging.getLogger(__name__)


def main(argv: Sequence[str] | None = None) -> int:
    values = train_flags.define()
    train_flags.define_teaching(values)
    names = textwrap.fill(f"NAME is {', '.join(METHODS)}, or py:MODULE:CLASS", 86)
    usage = __doc__.format(methods=textwrap.indent(names, " " * 10))
    return command.run(usage, values, lambda words: _train(values, words), argv)


def _train(values: flags.FlagValues, words: list[str]) -> None:
    options.refuse_extra(words)
    job = train_flags.read_job(values)
    if job.source.dataset and not job.source.train_file:  # a corpus may come through TensorFlow
        runtime.start_tensorflow(values.threads, values.threads)
    job.run(print, on_checked=lambda: _start(values))


def _start(values: flags.FlagValues) -> None:
    runtime.start_tensorflow(values.threads, values.threads)
    own_method = values.method if values.method.startswith("py:") else None
    for own in filter(None, (values.model, values.teacher, own_method)):
        runtime.start_for(own, values.threads)
    _logger.info(f"training on {runtime.tensorflow_device()}")
