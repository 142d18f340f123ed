"""The network's weights as float64 arrays, for all that runs without TensorFlow."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from dam_ibp.data.examples import PAIR
from dam_ibp.models import parts
from dam_ibp.models.dam.tail import Dense, Tail
from dam_ibp.models.parts import StoredLayer


class Front(NamedTuple):
    """The layers before attention, which see each word by itself."""

    null: np.ndarray
    project: Dense
    attend: tuple[Dense, Dense]  # F
    staying_half: Dense  # of G's first layer
    reduced_half: Dense


def layout(sizes: Mapping[str, Any]) -> dict[str, StoredLayer]:
    """The paths are accidents of how Keras walks the network. A test holds them to Keras."""
    units, classes = sizes["units"], sizes["classes"]
    kernel, bias = (units, units), (units,)
    return {
        "own": StoredLayer("", ((1, units), bias)),
        "project": StoredLayer("layers/interval_dense", ((sizes["vector_size"], units),)),
        "attend_first": StoredLayer("attend_first", (kernel, bias)),
        "attend_second": StoredLayer("attend_second", (kernel, bias)),
        "compare_hypothesis": StoredLayer("compare_first/interval_dense", (kernel, bias)),
        "compare_premise": StoredLayer("compare_first/interval_dense_1", (kernel,)),
        "compare_second": StoredLayer("compare_second", (kernel, bias)),
        "aggregate_hypothesis": StoredLayer("aggregate_first/interval_dense", (kernel,)),
        "aggregate_premise": StoredLayer("aggregate_first/interval_dense_1", (kernel,)),
        "aggregate_second": StoredLayer("aggregate_second", (kernel, bias)),
        "classify": StoredLayer("classify", ((units, classes), (classes,))),
    }


def front_and_tail(network: parts.HasWeights, side: int) -> tuple[Front, Tail]:
    """`side` is the place in a pair of the sentence that loses words."""
    weights = parts.by_layer(network, layout(parts.sizes_of(network)))
    null, aggregate_bias = weights.pop("own")
    dense = {name: Dense.of(*arrays) for name, arrays in weights.items()}
    reduced, staying = PAIR[side], PAIR[1 - side]
    front = Front(
        null,
        dense["project"],
        (dense["attend_first"], dense["attend_second"]),
        dense[f"compare_{staying}"],
        dense[f"compare_{reduced}"],
    )
    return front, Tail(
        dense["compare_second"],
        dense[f"aggregate_{staying}"]._replace(bias=aggregate_bias),
        dense[f"aggregate_{reduced}"],
        dense["aggregate_second"],
        dense["classify"],
        dense["compare_second"].kernel.astype(np.float32),
        dense["compare_second"].kernel.T.copy(),
        dense[f"aggregate_{staying}"].kernel.T.copy(),
    )
