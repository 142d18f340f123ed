"""A short sweep of the paper's IBP loss on SNLI: its weight, its phase-in and the first weights.

DAM_IBP_DATA=DIR python -m benchmarks.paper_hinge MODEL_DIR
"""

import sys
from pathlib import Path

from benchmarks.common import nli_folder  # isort: skip

import keras_tuner

import dam_ibp

PAPER = {"method": "ibp", "hinge": "probability", "phase_in": "linear", "fold": False}
SMALL = {"units": 64, "batch_size": 32, "steps": 1200, "warmup_steps": 0, "validate_every": 400}
GRID = {"loss_weight": [1.0, 10.0], "phase_in_steps": [100, 800], "init_scale": [0.15, 1.0]}


def main(directory: Path) -> None:
    hypermodel = dam_ibp.HyperModel(
        directory,
        lambda hp: {name: hp.Choice(name, values) for name, values in GRID.items()},
        dataset="snli",
        data_dir=nli_folder(),
        **PAPER,
        **SMALL,
    )
    objective = keras_tuner.Objective("val_verified_accuracy", "max")
    tuner = keras_tuner.GridSearch(hypermodel, objective, directory=directory, overwrite=True)
    tuner.search(verbose=0)
    for trial in tuner.oracle.trials.values():
        accuracy, verified = (
            trial.metrics.get_last_value(f"val_{name}")
            for name in ("accuracy", "verified_accuracy")
        )
        print(f"{trial.hyperparameters.values}: accuracy {accuracy:.1%}, verified {verified:.1%}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
