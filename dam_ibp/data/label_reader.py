"""Turns the label cells of one source into labels."""

import csv
import difflib
import logging
import shlex
from collections.abc import Sequence

from dam_ibp.data.label_names import NLI_LABELS, classes_of, label_key, listed
from dam_ibp.files.errors import InputError

_NO_LABEL = ("", "-", "-1")

_logger = logging.getLogger(__name__)


class LabelReader:
    """Knows a source's spellings, and says once what it takes integers for.

    Args:
        labels: Those allowed, in the order that integers refer to. With none, they are the
            `classes`; with neither, any label is taken as it is written.
        renames: The value of `--rename_labels`.
        classes: Those of the model that is to be judged, if one is.

    Attributes:
        labels: In the model's spelling, if there is one.
        integers: The cells read so far that were positions in `labels`, and -1 if it was no label.
    """

    def __init__(
        self, source: str, labels: Sequence[str], renames: str | None, classes: Sequence[str] = ()
    ) -> None:
        self._source, self._classes = source, tuple(classes)
        self._is_models_order = bool(classes) and not labels
        self.labels = tuple(map(self._as_the_model_spells, labels)) or self._classes
        self.integers: set[int] = set()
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
            if self.integers <= {-1}:
                self._announce_integers()
            self.integers.add(self._positions[key])
            return self.labels[self._positions[key]]
        if key in _NO_LABEL:
            self.integers |= {-1} if key == "-1" else set()
            return None
        if not self.labels:
            return text
        if self.knows(text):
            return self._spellings.setdefault(key, self._as_the_model_spells(text))
        raise InputError(self._refusal(" ".join(text.split())[:60]))

    def _as_the_model_spells(self, label: str) -> str:
        if self._classes and not classes_of(label, self._classes):
            cause = f'--labels names "{label}", and the model knows {listed(self._classes)}.'
            raise InputError(f"{cause} To give a file's labels other names, see --rename_labels.")
        return next((name for name in self._classes if label_key(name) == label_key(label)), label)

    def _announce_integers(self) -> None:
        taken = listed([f"{number} for {label}" for number, label in enumerate(self.labels)])
        keys = tuple(map(label_key, self.labels))
        if self._is_models_order and keys != NLI_LABELS and set(keys) == set(NLI_LABELS):
            _logger.warning(
                "%s: taking %s, as the model does. SNLI and MultiNLI do not: give --labels=%s if "
                "the file follows them.",
                *(self._source, taken, ",".join(NLI_LABELS)),
            )
        else:
            _logger.info("%s: taking %s. --labels gives another order.", self._source, taken)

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
