"""Trains and measures the rows that have no summary yet."""

import csv
import dataclasses
import logging
import os
import platform
from collections.abc import Callable
from pathlib import Path

import tensorflow as tf

from dam_ibp import api
from dam_ibp.data.corpora import Corpus
from dam_ibp.files import atomic
from dam_ibp.models import manifest, storage
from dam_ibp.reproduce import controls
from dam_ibp.reproduce.measure import Measurer, Record, TestSet
from dam_ibp.reproduce.rows import CONTROLS, WHOLE
from dam_ibp.training.config import DataConfig, TrainingConfig
from dam_ibp.training.run import train

_logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Study:
    """`recipe` gives a row's settings. `sample` caps the pairs of the costly verifiers."""

    recipe: Callable[[str], tuple[DataConfig, TrainingConfig]]
    models: Path
    sample: int | None
    threads: int | None

    def row(self, name: str) -> Record:
        _logger.info(f"row {name}")
        data, _ = self.recipe("snli_standard" if name in CONTROLS else name)
        test = TestSet(str(data.dataset), data.data_dir, self.sample)
        if name in CONTROLS:
            return controls.measure(self._control(name), test)
        classifier = storage.load(self._model(name))
        training = manifest.read(self.models / name)["training"]
        measurer = Measurer(classifier, test, self.models / name / "measurements", self.threads)
        row = {
            "model_sha256": classifier.fingerprint(),
            "hardware": _hardware(self.threads),
            "training": training,
            **measurer.row(whole=name in WHOLE or self.sample is None),
        }
        # Where the model lay is no part of the result.
        flags = training["flags"]
        flags["init_from"] = flags["init_from"] and Path(flags["init_from"]).name
        if data.dataset == "snli" and name not in ("snli_ibp_paper_hinge", "snli_certified"):
            row["short_premises"] = measurer.short_premises()
        if name == "snli_standard":
            row["deletable_shares"] = measurer.deletable_shares()
        if name == "snli_ibp":
            row["timings"] = measurer.timings()
        return row

    def _model(self, name: str) -> Path:
        """Trains a row's model. A warm-up that equals the standard run is not run again."""
        data, config = self.recipe(name)
        standard = f"{name.split('_')[0]}_standard"
        warmup, main = config.stages(pairs=0)
        if warmup and warmup.steps == self.recipe(standard)[1].steps:
            start = str(self._model(standard))
            config = dataclasses.replace(config, init_from=start, steps=main.steps)
        # Training would claim the directory, which other processes may want to start from.
        if not _is_trained(self.models / name, config, main.steps):
            train(data, config, self.models / name)
        return self.models / name

    def _control(self, name: str) -> controls.Control:
        data, config = self.recipe("snli_standard")
        if name == "control_word_count":
            return controls.word_count(api.load(self._model("snli_standard")))
        if name == "control_constant":
            return controls.constant([p.label for p in Corpus("snli", "train", data.data_dir)])
        files = {split: self.models / f"{name}_{split}.csv" for split in ("train", "validation")}
        for split, path in files.items():
            with (
                atomic.replacing(path) as scratch,
                scratch.open("w", encoding="utf-8", newline="") as file,
            ):
                writer = csv.writer(file)
                writer.writerow(("premise", "hypothesis", "label"))
                pairs = Corpus("snli", split, data.data_dir)
                writer.writerows((controls.BLANK, pair.texts[1], pair.label) for pair in pairs)
        blanked = DataConfig(
            train_file=str(files["train"]), validation_file=str(files["validation"])
        )
        # With half of the input gone, it stops improving much sooner.
        train(
            blanked,
            dataclasses.replace(config, steps=-(-(config.steps or 1) // 3)),
            self.models / name,
        )
        return controls.hypothesis_only(api.load(self.models / name))


def _is_trained(directory: Path, config: TrainingConfig, steps: int | None) -> bool:
    if not (directory / "model.json").exists():
        return False
    run = manifest.read(directory)["training"]
    return run["steps"] == steps and run["flags"] == dataclasses.asdict(config)


def _hardware(threads: int | None) -> str:
    gpus = len(tf.config.get_visible_devices("GPU"))
    return f"{platform.machine()}, {threads or os.cpu_count()} CPU threads, {gpus} GPUs"
