"""A training run, from its settings to a model directory."""

import contextlib
import dataclasses
import json
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from dam_ibp.data.vectors import WordVectors, load_vectors
from dam_ibp.files import atomic
from dam_ibp.files.errors import error_at
from dam_ibp.files.versioned import Format
from dam_ibp.models import storage
from dam_ibp.models.dam.classifier import DamClassifier
from dam_ibp.models.dam.network import Architecture, DecomposableAttention
from dam_ibp.models.dam.storage import save
from dam_ibp.training import checkpoint
from dam_ibp.training.checkpoint import Checkpoint
from dam_ibp.training.config import DataConfig, TrainingConfig
from dam_ibp.training.data import TrainingData, open_sources, open_vectors
from dam_ibp.training.stage import Stage

FORMAT = Format("dam-ibp run", 1)

_logger = logging.getLogger(__name__)


def train(data: DataConfig, config: TrainingConfig, directory: Path) -> dict[str, Any]:
    """Trains a model into `directory`, or finishes the run there. Returns how it was trained."""
    with open_run(data, config, directory) as run:
        stage = run.warm_up()
        state = stage.run(on_best=lambda state: run.export(stage, state))
        return run.export(stage, state)


@dataclasses.dataclass
class Run:
    """The data and the starting point of a run, in a directory that it has to itself."""

    config: TrainingConfig
    directory: Path
    labels: tuple[str, ...]
    vectors: WordVectors
    data: TrainingData
    initial: DamClassifier | None
    warmup_seconds: float = 0.0

    def warm_up(self) -> Stage:
        """Runs the warm-up, if there is one, and returns the stage that follows it."""
        config = self.config
        units = self.initial.network.architecture.units if self.initial else config.units
        shape = Architecture(
            self.vectors.size, len(self.labels), units, config.dropout, config.late_dropout
        )
        weights = _transfer(self.initial, shape, self.labels, config.seed) if self.initial else None
        warmup, main = config.stages(len(self.data.train))
        if warmup:
            state = Stage(warmup, self.data, shape, None, self.directory / "warmup").run()
            weights, self.warmup_seconds = state.best_weights, state.seconds
        return Stage(main, self.data, shape, weights, self.directory)

    def export(self, stage: Stage, state: Checkpoint) -> dict[str, Any]:
        """Makes the best weights of a stage the directory's model."""
        network = DecomposableAttention(stage.architecture)
        network.set_weights(state.best_weights)
        training = {
            "flags": dataclasses.asdict(self.config),
            "training_pairs": len(self.data.train),
            "steps": state.step,
            "loss_weight": stage.config.loss_weight,
            "phase_in_steps": stage.config.phase_in_steps,
            "seconds": round(state.seconds, 1),
            "warmup_seconds": round(self.warmup_seconds, 1),
            "validation": state.history[state.best],
        }
        classifier = DamClassifier(network, self.vectors, self.labels, training)
        save(classifier, self.directory)
        return training


@contextlib.contextmanager
def open_run(
    data: DataConfig, config: TrainingConfig, directory: Path, joins: bool = False, **more: Any
) -> Iterator[Run]:
    """Claims `directory` for these settings, `more` included, and reads the data.

    A sweep's worker `joins` the run of its chief, which holds the lock.
    """
    sources = open_sources(data)
    initial = storage.load(config.init_from) if config.init_from else None
    if not isinstance(initial, DamClassifier | None):
        raise error_at(str(config.init_from), None, "is not a decomposable attention model.")
    settings = {
        **dataclasses.asdict(config),
        **dataclasses.asdict(data.format),
        **more,
        # Contents count and paths do not, so a run can move to another machine.
        "init_from": initial and initial.fingerprint(),
        "training data": sources.train.fingerprint(),
        "validation data": sources.validation and sources.validation.fingerprint(),
    }
    with contextlib.nullcontext() if joins else atomic.locked(directory):
        stored = _earlier_run(directory, json.loads(json.dumps(settings)))
        if stored:
            _logger.info(f"{directory}: going on from where this run stopped")
            vectors = load_vectors(directory / "vectors", stored["vectors"])
        elif joins and not (directory / "run.json").exists():
            raise error_at(directory, None, "is not the chief's directory. Workers must share it.")
        else:
            vectors = (
                initial.vectors
                if initial
                else open_vectors(config.embeddings, data.format.encoding)
            )
        encoded = sources.encode(vectors, config.max_tokens)
        if not (stored or joins):
            vectors.save(directory / "vectors")
            FORMAT.write(directory / "run.json", {"settings": settings, "vectors": vectors.kind})
        yield Run(config, directory, sources.labels, vectors, encoded, initial)


def _earlier_run(directory: Path, settings: dict[str, Any]) -> dict[str, Any] | None:
    """Returns the record of a run with these settings, and refuses to overwrite any other."""
    has_model = (directory / "model.json").exists()
    if not has_model and not any(directory.rglob(checkpoint.FILENAME)):
        return None
    if not (directory / "run.json").exists():
        raise error_at(directory, None, "holds other models. Choose a new --model_dir.")
    record = FORMAT.read(directory / "run.json")
    # A setting that a later release adds has a default that changes nothing.
    before = {**dataclasses.asdict(TrainingConfig()), **record["settings"]}
    changes = [
        f"the {name} has changed" if " " in name else f"--{name} was {before.get(name)}"
        for name in sorted(before.keys() | settings.keys())
        if before.get(name) != settings.get(name)
    ]
    if changes:
        cause = f"holds a run with other settings ({'; '.join(changes)})."
        raise error_at(directory, None, f"{cause} Restore them, or choose a new --model_dir.")
    return record


def _transfer(
    initial: DamClassifier, shape: Architecture, labels: tuple[str, ...], seed: int
) -> list[np.ndarray]:
    """The initial model's weights. Labels that it does not know get a new last layer."""
    network = DecomposableAttention(shape, seed)
    last = network.classify.get_weights()
    if set(labels) <= set(initial.labels):
        columns = [initial.labels.index(label) for label in labels]
        last = [weights[..., columns] for weights in initial.network.classify.get_weights()]
    for new, old in zip(network.weights, initial.network.weights, strict=True):
        if new.shape == old.shape:
            new.assign(old)
    network.classify.set_weights(last)
    return network.get_weights()
