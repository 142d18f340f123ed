"""The model that the flags of `evaluate.py` name, here or on the workers of a cluster."""

import dataclasses
from collections.abc import Mapping
from pathlib import Path

from absl import flags

from dam_ibp.cli import options, runtime
from dam_ibp.models import storage
from dam_ibp.models.external.classifier import label_by_label
from dam_ibp.models.external.function import FunctionClassifier
from dam_ibp.verify.classifier import Classifier
from dam_ibp.verify.options import device_name


@dataclasses.dataclass(frozen=True)
class ModelFlags:
    model_dir: str | None
    model: str | None
    device: str | None
    threads: int | None
    labels: tuple[str, ...]
    probabilities: bool | None
    independent: bool
    threshold: str | None
    verifier: str
    paper_metrics: bool

    @classmethod
    def read(cls, values: flags.FlagValues) -> "ModelFlags":
        said = values.probabilities if values["probabilities"].present else None
        device = values.device and device_name(values.device)
        return options.read(values, cls, probabilities=said, device=device)

    def open(self) -> Classifier:
        name, base = (self.model_dir, self.model) if self.model_dir else (self.model, None)
        in_keras = self.paper_metrics or self.verifier in ("ibp", "tight")
        for each in {name, base or name}:
            runtime.start_for(each, self.threads, self.device, in_keras)
        classifier = storage.load(name, base)
        if self.device:
            classifier.use_device(self.device)
        if isinstance(classifier, FunctionClassifier):
            classifier.describe(self.labels, self.probabilities)
        label_by_label(classifier, self.independent, self.threshold)
        return classifier


@dataclasses.dataclass(frozen=True)
class PackedModel:
    """All that another machine needs to open a model: its flags, and its directory's files."""

    chosen: ModelFlags
    files: Mapping[str, bytes]

    @classmethod
    def of(cls, chosen: ModelFlags, classifier: Classifier) -> "PackedModel":
        directory, files = chosen.model_dir, {}
        if directory and directory not in storage.SHIPPED and not storage.is_external(directory):
            folder = storage.locate(directory)
            own = (path for path in classifier.files if path.is_relative_to(folder))
            files = {path.relative_to(folder).as_posix(): path.read_bytes() for path in own}
        model, model_dir = (_pinned(name, classifier) for name in (chosen.model, directory))
        return cls(dataclasses.replace(chosen, model=model, model_dir=model_dir, threads=1), files)

    def open(self, folder: Path) -> Classifier:
        for name, contents in self.files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(contents)
        directory = str(folder) if self.files else self.chosen.model_dir
        return dataclasses.replace(self.chosen, model_dir=directory).open()


def _pinned(name: str | None, classifier: Classifier) -> str | None:
    """A worker has its own working directory, and may know a later commit of a hub's model."""
    if not (name and name.startswith("hf:")):
        return name
    if classifier.revision:
        return f"{name.partition('@')[0]}@{classifier.revision}"
    return f"hf:{Path(name.removeprefix('hf:')).expanduser().absolute()}"
