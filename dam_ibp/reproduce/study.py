"""Trains and measures the rows that have no summary yet."""

import dataclasses
import logging
from collections.abc import Callable
from pathlib import Path

from dam_ibp import api
from dam_ibp.data.corpora import Corpus
from dam_ibp.models import manifest, storage
from dam_ibp.models.dam.classifier import DamClassifier
from dam_ibp.models.dam.training.config import DamConfig
from dam_ibp.models.trainable import TrainingData
from dam_ibp.models.training_config import TrainingConfig
from dam_ibp.reproduce import controls, rows
from dam_ibp.reproduce.measure import Measurer, Record, TestSet
from dam_ibp.reproduce.provenance import provenance
from dam_ibp.reproduce.rows import Recipe, StudyRow
from dam_ibp.training import run, sweep
from dam_ibp.training.checkpoint import Checkpoint
from dam_ibp.training.config import DataConfig
from dam_ibp.training.data import read_data
from dam_ibp.training.directory import settle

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

    recipe: Callable[[StudyRow], Recipe]
    models: Path
    sample: int | None
    threads: int | None
    shipped: bool = False

    def row(self, row: StudyRow) -> Record:
        _logger.info(f"row {row.name}")
        recipe = self.recipe(row)
        test = TestSet(str(recipe.data.dataset), recipe.data.data_dir, self.sample)
        origin = {**provenance(self.threads), "settings": recipe.settings()}
        if row.recipe in rows.CONTROLS:
            return {**origin, **controls.measure(self._control(row), test)}
        directory = self._model(row)
        classifier, training = storage.load(directory), manifest.read(directory)["training"]
        assert isinstance(classifier, DamClassifier)
        # Where the model lay is no part of the result.
        flags = training["flags"]
        flags["init_from"] = flags["init_from"] and Path(flags["init_from"]).name
        measurer = Measurer(classifier, test, self.models / row.name / "measurements", self.threads)
        return {
            **origin,
            "model_sha256": classifier.fingerprint(),
            "training": training,
            **_curves(directory),
            **self._figures(row, measurer, recipe.data.dataset == "snli"),
        }

    def _figures(self, row: StudyRow, measurer: Measurer, is_snli: bool) -> Record:
        if row.recipe in rows.UNSEARCHED:
            return {**measurer.bounds(), "paper": measurer.by_the_papers_bound()}
        figures = {**measurer.bounds(), "paper": measurer.by_the_papers_rule(table_3=is_snli)}
        if row.recipe in rows.BOUND_ONLY:
            return figures
        full_budget = self.sample is None or row.recipe in rows.FULL_BUDGET
        figures |= measurer.searches(row.recipe in rows.WHOLE, full_budget)
        if is_snli and row.recipe in rows.PAPER:
            figures["short_premises"] = measurer.short_premises()
        if row.name == "snli_standard":
            figures["deletable_shares"] = measurer.deletable_shares()
        if row.name == "snli_ibp":
            figures["timings"] = measurer.timings()
        return figures

    def _model(self, row: StudyRow) -> Path:
        """Trains a row's model. Ours start from the standard row where that is their warm-up."""
        if self.shipped and row.name in rows.SHIPPED:
            return storage.locate(rows.SHIPPED[row.name])
        (data, config, tuning), directory = self.recipe(row), self.models / row.name
        warmup = config.stages(examples=0).get("warmup")
        if warmup and row.recipe in (*rows.PAPER, *rows.OURS):
            standard = StudyRow(f"{row.recipe.partition('_')[0]}_standard", seed=row.seed)
            if warmup.steps == self.recipe(standard).config.steps:
                left = config.total_steps(0) - warmup.total_steps(0)
                start = str(self._model(standard))
                config = dataclasses.replace(config, init_from=start, steps=left)
        try:
            if tuning.sweep:
                sweep.run_sweep(*_settled(data, config, directory), tuning, directory)
            # Training would claim the directory, which other processes may want to start from.
            elif row.flagfile or not _is_trained(directory, config):
                run.train(*_settled(data, config, directory), directory)
        except run.CollapseError:
            _logger.warning(f"the model of {row.name} collapsed to one class, and its row shows it")
        return directory

    def _control(self, row: StudyRow) -> controls.Control:
        name, (source, config, _) = row.name, self.recipe(row)
        if name == "control_word_count":
            return controls.word_count(api.load(self._model(StudyRow(rows.CONTROLS[name]))))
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
        run.train(blanked, shorter, self.models / name)
        return controls.hypothesis_only(api.load(self.models / name))


def _settled(
    source: DataConfig, config: DamConfig, directory: Path
) -> tuple[TrainingData, TrainingConfig]:
    """A row is trained with the settings that it records, or with those that its run began with."""
    data = read_data(source)
    return data, settle(directory, config, data, given=config.settings())


def _curves(directory: Path) -> Record:
    """The validations of the model's last stage, and the best one of each trial of a sweep."""

    def curve(folder: Path) -> list[Record]:
        history = Checkpoint.load(folder).history
        return [{name: round(value, 5) for name, value in each.items()} for each in history]

    if not (directory / "sweep.json").exists():
        return {"curve": curve(directory)}
    swept = sweep.FORMAT.read(directory / "sweep.json")
    return {"curve": curve(directory / "trials" / swept["best"]), "trials": swept["trials"]}


def _is_trained(directory: Path, config: DamConfig) -> bool:
    if not (directory / manifest.FILENAME).exists():
        return False
    done = manifest.read(directory)["training"]
    return done["steps"] == config.stages(0)[""].steps and DamConfig(**done["flags"]) == config
