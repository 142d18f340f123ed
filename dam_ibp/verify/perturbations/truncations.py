"""The strings that are left when a text is cut short."""

import dataclasses
from collections.abc import Iterator

import numpy as np

from dam_ibp.verify.perturbations.base import Edit, Edited, as_batch
from dam_ibp.verify.perturbations.edits import EditedTexts


@dataclasses.dataclass(frozen=True, kw_only=True)
class Truncations(EditedTexts):
    """One edit takes the last unit. `ends` has where the text ends after one edit, two, and so on.

    >>> [each.text for each in Truncations(text="So, no", ends=(3, 2), max_edits=2).of_size(2)]
    ['So']
    """

    ends: tuple[int, ...]

    @property
    def most(self) -> int:
        return len(self.ends)

    def of_size(self, size: int) -> Iterator[Edited]:
        end = self.ends[size - 1]
        yield Edited(self.text[:end], (Edit(end, len(self.text), ""),), size)

    def listed(self, chunk: int = 4096) -> Iterator[np.ndarray]:
        yield as_batch(each for size in self.sizes for each in self.of_size(size))

    def more_than(self, limit: float) -> bool:
        return len(self.sizes) > limit
