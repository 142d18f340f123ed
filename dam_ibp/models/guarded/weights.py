"""The sizes of the evidence network's layers, and where `model.keras` has their weights."""

from collections.abc import Mapping
from typing import Any

from dam_ibp.models.parts import StoredLayer

HEADS, HEAD_SIZE = 8, 24
# Word vectors have length 1. Scaling them up, and the first kernel down, lets Adam move it faster.
INPUT_GAIN = 8.0


def layout(sizes: Mapping[str, Any]) -> dict[str, StoredLayer]:
    """The paths are accidents of how Keras walks the network. A test holds them to Keras."""
    units, paired = sizes["units"], sizes["paired"]
    pooled, heads = -(-units // 2), HEADS * HEAD_SIZE

    def dense(path: str, inputs: int, outputs: int, gated: bool = False) -> StoredLayer:
        context = ((units, 2 * outputs),) if gated else ()
        return StoredLayer(path, ((inputs, outputs), (outputs,), *context))

    layers = {
        "project": StoredLayer("layers/interval_dense", ((sizes["vector_size"], units),)),
        "word": dense("layers/interval_dense_1", units, units),
        "compare": dense("compare", units, pooled),
        "hidden": dense("hidden", 2 * pooled, pooled, paired),
        "classify": dense("classify", pooled if paired else 3 * pooled, sizes["classes"], paired),
    }
    of_pairs = {
        "convolve": dense("convolve", 3 * units, units),
        "join": dense("join", 3 * units, units),
        "query": dense("layers/interval_dense_5", units, heads),
        "key": dense("key", units, heads),
        "match_first": dense("layers/monotone_dense_2", HEADS + 1, pooled, gated=True),
        "match_second": dense("layers/monotone_dense_3", pooled, pooled),
    }
    return layers | of_pairs if paired else layers
