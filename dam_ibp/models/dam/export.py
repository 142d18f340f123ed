"""A trained network as a SavedModel or an ONNX file, and the inputs that those take."""

import tempfile
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path

import numpy as np
import tensorflow as tf

from dam_ibp.data.examples import PAIR, Example
from dam_ibp.data.tokenizer import tokenize
from dam_ibp.files import atomic
from dam_ibp.files.errors import InputError, error_at
from dam_ibp.layers.interval import Tensor
from dam_ibp.models.dam.classifier import DamClassifier
from dam_ibp.verify.classifier import Classifier

_ONNX_OPSET = 17
_OTHER_FORMATS = (".keras", ".h5", ".tflite", ".pt", ".pth", ".safetensors")


def export(classifier: Classifier, path: Path, format: str | None = None) -> None:
    """Writes a float32 graph from the arrays of `encode` to `logits` and `probabilities`.

    Without a `format`, a name that ends in .onnx gets "onnx", and any other "saved_model".
    """
    path, is_onnx = path.expanduser(), path.suffix.lower() == ".onnx"
    format = format or ("onnx" if is_onnx else "saved_model")
    if is_onnx and format == "saved_model":
        raise error_at(path, None, 'is no name for a SavedModel directory. Give format="onnx".')
    if path.suffix.lower() in _OTHER_FORMATS:
        cause = "names a format that is not exported. Give an .onnx file or a SavedModel directory."
        raise error_at(path, None, cause)
    if format not in _WRITERS:
        raise InputError(f"format must be one of {', '.join(_WRITERS)}. Received: {format!r}.")
    _WRITERS[format](_Served(_exportable(classifier)), path)


def encode(classifier: Classifier, examples: Iterable[Example]) -> dict[str, np.ndarray]:
    """One batch: the distinct words' `vectors`, and each text as their numbers from 1, then 0s."""
    model = _exportable(classifier)
    numbers: dict[str, int] = {}
    rows = [
        [
            [
                numbers.setdefault(word, len(numbers) + 1)
                for word in tokenize(text, model.vectors.cased)
            ]
            for text in example.texts
        ]
        for example in examples
    ]
    if not rows:
        raise InputError("there are no examples to encode.")
    arrays = {"vectors": model.vectors.lookup(list(numbers))}
    for name, texts in zip(model.inputs, zip(*rows, strict=True), strict=True):
        width = max(map(len, texts))
        arrays[name] = np.array([text + [0] * (width - len(text)) for text in texts], np.int32)
    return arrays


def _exportable(classifier: Classifier) -> DamClassifier:
    if not isinstance(classifier, DamClassifier):
        raise InputError(
            f"{classifier.name} cannot be exported: it runs a model from outside this package. "
            "Only a decomposable attention model can."
        )
    return classifier


class _Served(tf.Module):
    def __init__(self, classifier: DamClassifier) -> None:
        super().__init__()
        network = classifier.network.copy("float32")
        # The variables alone: tracking the Keras model would save each of its layers' methods.
        self.weights = [variable.value for variable in network.weights]
        self.signature = [
            tf.TensorSpec([None, classifier.vectors.size], tf.float32, "vectors"),
            *(tf.TensorSpec([None, None], tf.int32, name) for name in classifier.inputs),
        ]

        def serve(vectors: Tensor, *texts: Tensor) -> dict[str, Tensor]:
            # A single text is a premise, beside a hypothesis that is all padding.
            pair = (*texts, tf.zeros_like(texts[0][:, :1]))[:2]
            logits = network({"vectors": vectors, **dict(zip(PAIR, pair, strict=True))})
            return {"logits": logits, "probabilities": tf.nn.softmax(logits)}

        self.serve = tf.function(serve, input_signature=self.signature, autograph=False)


def _write_saved_model(served: _Served, path: Path) -> None:
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise error_at(path, None, "exists already. Export a SavedModel to a new directory.")
    target = path.resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(".partial", f".{target.name}.", target.parent) as scratch:
            whole = Path(scratch) / "model"
            options = tf.saved_model.SaveOptions(experimental_custom_gradients=False)
            tf.saved_model.save(served, str(whole), served.serve, options)
            whole.replace(target)
    except (OSError, tf.errors.OpError) as error:
        raise error_at(path, None, f"cannot be written: {error}") from error


def _write_onnx(served: _Served, path: Path) -> None:
    try:
        import tf2onnx
    except ImportError as error:
        raise InputError(
            f"ONNX export needs tf2onnx, and {error.name} is missing. "
            "Install dam-ibp with its onnx extra: pip install '.[onnx]'"
        ) from error
    with atomic.replacing(path) as scratch:
        graph, _ = tf2onnx.convert.from_function(served.serve, served.signature, _ONNX_OPSET)
        scratch.write_bytes(graph.SerializeToString())


_WRITERS: Mapping[str, Callable[[_Served, Path], None]] = {
    "saved_model": _write_saved_model,
    "onnx": _write_onnx,
}
