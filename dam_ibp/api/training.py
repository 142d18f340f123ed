"""A whole training run, from the files to the saved model, as the command and `train` make it."""

import dataclasses
from collections.abc import Callable, Set
from pathlib import Path

from dam_ibp.data.examples import Example
from dam_ibp.files import atomic
from dam_ibp.models.trainable import TrainingData
from dam_ibp.models.training_config import TrainingConfig
from dam_ibp.report.plain_text import plain
from dam_ibp.teaching.config import TeachingConfig
from dam_ibp.teaching.unlabelled import read_unlabelled
from dam_ibp.training.config import DataConfig, SweepConfig, check_phase_in
from dam_ibp.training.data import check_vectors, read_data
from dam_ibp.training.directory import check_ours, settle


@dataclasses.dataclass(frozen=True)
class TrainingJob:
    """`given` names the settings that the user or a flagfile chose, and the data may not."""

    directory: Path
    source: DataConfig
    config: TrainingConfig
    sweep: SweepConfig
    teaching: TeachingConfig | None
    given: Set[str]
    threads: int | None

    def run(
        self, say: Callable[[str], object], on_checked: Callable[[], None] | None = None
    ) -> None:
        """Trains, and has each paragraph about the saved model said.

        `on_checked` is called once the inputs are known to be good, before TensorFlow is needed.
        """
        source, teaching, directory = self.source, self.teaching, self.directory
        more = teaching.unlabelled_file if teaching else None
        with atomic.as_private_as(source.train_file, source.validation_file, more):
            check_ours(directory, self.config)
            unlabelled: list[Example] = []
            data = read_data(source, unlabelled if teaching else None, self.config.any_length)
            if teaching:
                unlabelled += read_unlabelled(teaching, source.format, data.inputs)
            config = self._checked(data, len(unlabelled))
            if on_checked:
                on_checked()
            self._train(data, unlabelled, config, say)

    def _checked(self, data: TrainingData, unlabelled: int) -> TrainingConfig:
        """The settings for this data."""
        given, examples = set(self.given), len(data.train)
        if self.teaching:
            # It reads all that the student does, and would take far longer over long texts.
            given.add("max_tokens")
            examples += unlabelled + self.teaching.count_edits(data, unlabelled)
        config = settle(self.directory, self.config, data, given)
        config.check(data.inputs)
        check_phase_in(config, examples, "phase_in_steps")
        if self.sweep.sweep:
            self.sweep.check(config, examples)
        atomic.check_writable(self.directory / "run.json")
        # A run that goes on has its vectors, and so has a model to start from.
        has_vectors = (self.directory / "vectors" / "table.npy").exists()
        if not (has_vectors or getattr(config, "init_from", None)):
            check_vectors(config.embeddings)
        return config

    def _train(
        self,
        labelled: TrainingData,
        unlabelled: list[Example],
        config: TrainingConfig,
        say: Callable[[str], object],
    ) -> None:
        from dam_ibp.teaching import comparison, lesson
        from dam_ibp.training.baseline import tfidf_accuracy
        from dam_ibp.training.monitor import describe

        teaching, directory = self.teaching, self.directory
        taught = teaching and lesson.prepare(teaching, labelled, unlabelled, config, directory)
        data = taught.data if taught else labelled
        if self.sweep.sweep:
            from dam_ibp.training.sweep import run_sweep

            trained = run_sweep(data, config, self.sweep, directory)
        else:
            from dam_ibp.training.run import train

            trained = train(data, config, directory)
        if not trained:  # This is a worker of a sweep.
            return
        say(
            f"Saved the model of step {trained.step:,} in {plain(str(directory))}: "
            f"validation {describe(trained.figures)}."
        )
        if taught:
            taught.credit(directory)
            say(comparison.table(*comparison.compare(taught, directory, self.threads)))
        if (baseline := tfidf_accuracy(labelled)) is not None:
            say(
                f"For comparison, TF-IDF with a linear classifier has a validation accuracy of "
                f"{baseline:.1%} on these texts, and this model {trained.figures['accuracy']:.1%}."
            )
