"""Which free words a node's bound owes its slack to. It guides the splits, and proves nothing."""

import numpy as np

from dam_ibp.models.compiled.jit import any_order
from dam_ibp.models.dam.kernel.backward import Linear
from dam_ibp.models.dam.kernel.boxes import NodeBoxes
from dam_ibp.models.dam.kernel.free_words import FreeWords
from dam_ibp.models.dam.tail import AlignedPair, Tail


@any_order
def blame(
    tail: Tail, pair: AlignedPair, words: FreeWords, boxes: NodeBoxes, linear: Linear
) -> np.ndarray:
    """Shares each unit's gap among the free words, by how much of its box they account for."""
    rows, free, units = boxes.compared_directions.shape
    gaps, found = linear.gaps, linear.looseness.copy()
    # The gap for each unit of width: a unit's own, and what it passes on to the layers after it.
    features, summed = np.empty(units), np.zeros(units)
    for unit in range(units):
        features[unit] = gaps.features[0, unit] / boxes.features.width[0, unit]
    for at, live in enumerate(boxes.live):
        passed = 0.0
        for unit in range(units):
            passed += features[unit] * abs(tail.aggregate.kernel[live, unit])
        hidden = gaps.hidden[0, at] / boxes.hidden.width[0, at] + passed * boxes.hidden.chord[0, at]
        for unit in range(units):
            summed[unit] += hidden * abs(tail.staying_half_transposed[live, unit])
        for word in range(free):
            found[word] += hidden * abs(pair.terms[words.columns[word], live])

    attended, compared = np.empty(units, np.float32), np.empty(units, np.float32)
    for row in range(rows):
        for unit in range(units):
            place = row, unit
            own = gaps.attended[place] / (boxes.attended.width[place] * boxes.attended.chord[place])
            attended[unit] = own + 1e-12
            own = gaps.compared[place] / boxes.compared.width[place]
            compared[unit] = own + summed[unit] * boxes.compared.chord[place] + 1e-12
        total = 1e-100
        for word in range(free):
            total += words.copies[word] * words.alone[row, word]
        for word in range(free):
            pull = np.float32(0)
            for unit in range(units):
                pull += attended[unit] * abs(boxes.attended_directions[row, word, unit])
                pull += compared[unit] * abs(boxes.compared_directions[row, word, unit])
            found[word] += pull * words.alone[row, word] * words.together[row] / total
    return found
