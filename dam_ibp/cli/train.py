"""Trains a model.

  dam-ibp-train --flagfile=flags/snli_ibp.cfg --model_dir=DIR
  dam-ibp-train --flagfile=flags/finetune.cfg --train_file=FILE --model_dir=DIR

  data    --dataset=snli|multi_nli [--data_dir=DIR]   or   --train_file=F [--validation_file=F]
  method  --method=standard|augmentation|adversarial_random|adversarial_beam|entropy|ibp|
          worst_deletions   --loss_weight=W   --steps=N   --seed=N
  start   --embeddings=FILE|HUB_NAME|random   or   --init_from=DIR|shipped
  choice  --select_by=accuracy|verified_accuracy   --sweep=grid|hyperband

The same command resumes an interrupted run. `tensorboard --logdir=DIR` shows it.
"""

from collections.abc import Sequence
from pathlib import Path

from absl import flags

from dam_ibp.cli import command, options, runtime, train_flags


def main(argv: Sequence[str] | None = None) -> int:
    values = train_flags.define()
    return command.run(__doc__, values, lambda words: _train(values, words), argv)


def _train(values: flags.FlagValues, words: list[str]) -> None:
    options.refuse_extra(words)
    if not values.model_dir:
        raise flags.Error("--model_dir is required.")
    data, config, sweep = train_flags.read(values)
    runtime.start_tensorflow(values.threads, values.threads)
    directory = Path(values.model_dir)
    if sweep.sweep:
        from dam_ibp.training.sweep import run_sweep

        result = run_sweep(data, config, sweep, directory)
    else:
        from dam_ibp.training.run import train

        result = train(data, config, directory)
    if result:
        figures = result["validation"]
        print(
            f"Saved the model of step {figures['step']:,} in {directory}: validation accuracy "
            f"{figures['accuracy']:.1%}, verified accuracy {figures['verified_accuracy']:.1%}."
        )
