"""Turns the label cells of one source into labels."""

import collections
import csv
import difflib
import logging
import shlex
from collections.abc import Iterable, Sequence

from dam_ibp.data.integer_labels import minus_one_problem, order_problem
from dam_ibp.data.label_names import classes_of, label_key, listed
from dam_ibp.files.errors import InputError, error_at

_NO_LABEL = ("", "-", "-1")

_logger = logging.getLogger(__name__)


class LabelReader:
    """Knows a source's spellings, and what its integers stand for.

    Args:
        labels: Those allowed, in the order that integers refer to. With none, they are the
            `classes`; with neither, any label is taken as it is written.
        renames: The value of `--rename_labels`.
        classes: Those of the model that is to be judged, if one is.

    Attributes:
        labels: In the model's spelling, if there is one.
    """

    def __init__(
        self, source: str, labels: Sequence[str], renames: str | None, classes: Sequence[str] = ()
    ) -> None:
        self._source, self._classes = source, tuple(classes)
        self.labels = tuple(map(self._as_the_model_spells, labels)) or self._classes
        self._spellings = {label_key(label): label for label in self.labels}
        if len(self._spellings) < len(self.labels) or "" in self._spellings:
            raise InputError(f"--labels has a blank or repeated label: {listed(self.labels)}.")
        are_numbers = any(key.removeprefix("-").isdecimal() for key in self._spellings)
        self._positions = {} if are_numbers else {str(n): n for n in range(len(self.labels))}
        self._renames = _parse_renames(renames or "")
        for new in self._renames.values():
            if not self.knows(new) and label_key(new) not in _NO_LABEL and self.labels:
                cause = f'gives "{new}", which is not one of {listed(self.labels)}.'
                raise InputError(f"--rename_labels {cause}")

    def knows(self, name: str) -> bool:
        return label_key(name) in self._spellings or bool(classes_of(name, self._classes))

    def read(self, cell: str) -> str | None:
        """Returns None for a cell that holds no label, and raises for one that is not allowed."""
        text = self._renames.get(label_key(cell), cell)
        key = label_key(text)
        if key in self._spellings:
            return self._spellings[key]
        if key in self._positions:
            return self.labels[self._positions[key]]
        if key in _NO_LABEL:
            return None
        if not self.labels:
            return text
        if self.knows(text):
            return self._spellings.setdefault(key, self._as_the_model_spells(text))
        raise InputError(self._refusal(" ".join(text.split())[:60]))

    def check_integers(self, cells: Iterable[str], order_given: bool) -> None:
        """Stops unless it is clear what the integers among all of a source's label cells mean."""
        counts = collections.Counter(label_key(cell) for cell in cells if cell)
        kept = counts.keys() - self._renames.keys()
        positions = {self._positions[key] for key in kept & self._positions.keys()}
        problem = None
        if "-1" in kept and "-1" not in self._spellings:
            problem = minus_one_problem(counts)
        elif "-1" in counts and self.read("-1") in [self.labels[n] for n in positions]:
            problem = (
                f"-1 and {self.labels.index(str(self.read('-1')))} would both mean "
                f'"{self.read("-1")}". Name every integer in --rename_labels.'
            )
        if positions and 0 not in positions and str(len(self.labels)) in kept:
            problem = "its labels count from 1, not 0. Name every integer in --rename_labels."
        if positions and not order_given:
            problem = problem or order_problem(positions, self.labels)
        if problem:
            raise error_at(self._source, None, problem)
        if positions:
            taken = listed([f"{number} for {self.labels[number]}" for number in sorted(positions)])
            _logger.info("%s: taking %s. --labels gives another order.", self._source, taken)

    def _as_the_model_spells(self, label: str) -> str:
        if self._classes and not classes_of(label, self._classes):
            cause = f'--labels names "{label}", and the model knows {listed(self._classes)}.'
            raise InputError(f"{cause} To give a file's labels other names, see --rename_labels.")
        return next((name for name in self._classes if label_key(name) == label_key(label)), label)

    def _refusal(self, text: str) -> str:
        close = difflib.get_close_matches(label_key(text), self._spellings, n=1, cutoff=0.7)
        meant = self._spellings[close[0]] if close else "CLASS"
        rename = "--rename_labels=" + shlex.quote(f"{text}:{meant}")
        if self._classes:
            advice = f"Say what it means with {rename}, or do without labels with --label_column=-."
        else:
            advice = f"If it is a class, see --labels. If it means one, give {rename}."
        return f'label "{text}" is not one of {listed(self.labels)}. {advice}'


def _parse_renames(flag: str) -> dict[str, str]:
    """The new names, by the key of the old."""
    renames = {}
    for item in filter(None, next(csv.reader([" ".join(flag.split())]), [])):
        old, colon, new = item.rpartition(":")
        if not colon or label_key(old) in renames:
            raise InputError(f'--rename_labels takes OLD:NEW,... with each OLD once, not "{item}".')
        renames[label_key(old)] = new.strip()
    return renames
