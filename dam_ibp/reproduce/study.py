"""Trains and measures the rows that have no summary yet."""

import dataclasses
import logging
from collections.abc import Callable
from pathlib import Path

from dam_ibp import api
from dam_ibp.data.corpora import Corpus
from dam_ibp.models import manifest, storage
from dam_ibp.models.dam.training.config import DamConfig
from dam_ibp.reproduce import controls, rows
from dam_ibp.reproduce.measure import Measurer, Record, TestSet
from dam_ibp.reproduce.provenance import provenance
from dam_ibp.training.config import DataConfig
from dam_ibp.training.data import read_data
from dam_ibp.training.run import train

_logger = logging.getLogger(__name__)


@dataclasses.dataclass(frozen=True)
class Study:
    """Makes rows.

    Attributes:
        recipe: gives a row's settings.
        models: where the models and their verdicts go.
        sample: caps the pairs of the costly verifiers.
        shipped: measure the package's own models in their rows, and do not train those again.
    """

    recipe: Callable[[str], tuple[DataConfig, DamConfig]]
    models: Path
    sample: int | None
    threads: int | None
    shipped: bool = False

    def row(self, name: str) -> Record:
        _logger.info(f"row {name}")
        data, _ = self.recipe(rows.CONTROLS.get(name, name))
        test = TestSet(str(data.dataset), data.data_dir, self.sample)
        origin = provenance(self.threads)
        if name in rows.CONTROLS:
            return {**origin, **controls.measure(self._control(name), test)}
        directory = self._model(name)
        classifier, training = storage.load(directory), manifest.read(directory)["training"]
        # Where the model lay is no part of the result.
        flags = training["flags"]
        flags["init_from"] = flags["init_from"] and Path(flags["init_from"]).name
        measurer = Measurer(classifier, test, self.models / name / "measurements", self.threads)
        row = {**origin, "model_sha256": classifier.fingerprint(), "training": training}
        row |= measurer.bounds()
        unlimited = self.sample is None
        if name in rows.SECOND_SEEDS and not unlimited:
            return row
        row |= measurer.searches(name in rows.WHOLE, unlimited or name in rows.FULL_BUDGET)
        if data.dataset == "snli" and name in rows.PAPER:
            row["short_premises"] = measurer.short_premises()
        if name == "snli_standard":
            row["deletable_shares"] = measurer.deletable_shares()
        if name == "snli_ibp":
            row["timings"] = measurer.timings()
        return row

    def _model(self, name: str) -> Path:
        """Trains a row's model. A warm-up that equals the standard run is not run again."""
        if self.shipped and name in rows.SHIPPED:
            return storage.locate(rows.SHIPPED[name])
        data, config = self.recipe(name)
        seed = rows.RowName.of(name).seed
        standard = f"{name.split('_')[0]}_standard" + ("" if seed is None else f"_seed{seed}")
        warmup = config.stages(examples=0).get("warmup")
        if warmup and warmup.steps == self.recipe(standard)[1].steps:
            left = config.total_steps(0) - warmup.total_steps(0)
            config = dataclasses.replace(config, init_from=str(self._model(standard)), steps=left)
        # Training would claim the directory, which other processes may want to start from.
        if not _is_trained(self.models / name, config):
            train(read_data(data), config, self.models / name)
        return self.models / name

    def _control(self, name: str) -> controls.Control:
        source, config = self.recipe(rows.CONTROLS[name])
        if name == "control_word_count":
            return controls.word_count(api.load(self._model(rows.CONTROLS[name])))
        if name == "control_constant":
            return controls.constant([p.label for p in Corpus("snli", "train", source.data_dir)])
        data = read_data(source)
        blanked = data._replace(
            train=[pair.with_text(0, controls.BLANK) for pair in data.train],
            validation=[pair.with_text(0, controls.BLANK) for pair in data.validation],
            identity={**data.identity, "premise text": controls.BLANK},
        )
        # With half of the input gone, it stops improving much sooner.
        shorter = dataclasses.replace(config, steps=-(-config.total_steps(0) // 3))
        train(blanked, shorter, self.models / name)
        return controls.hypothesis_only(api.load(self.models / name))


def _is_trained(directory: Path, config: DamConfig) -> bool:
    if not (directory / manifest.FILENAME).exists():
        return False
    run = manifest.read(directory)["training"]
    return run["steps"] == config.stages(0)[""].steps and DamConfig(**run["flags"]) == config
