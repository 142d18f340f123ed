"""The texts that have no label, and keeping the validation rows out of them."""

import dataclasses

from dam_ibp.data.example_file import ExampleFile, ExampleFormat
from dam_ibp.data.examples import Example
from dam_ibp.data.tokenizer import tokenize
from dam_ibp.files.errors import InputError
from dam_ibp.models.external.batcher import Texts
from dam_ibp.models.trainable import TrainingData
from dam_ibp.teaching.config import TeachingConfig
from dam_ibp.training.data import read_rows


def read_unlabelled(
    config: TeachingConfig, format: ExampleFormat, inputs: tuple[str, ...]
) -> list[Example]:
    """Reads `--unlabelled_file` as the training file is read, but never its labels."""
    if not config.unlabelled_file:
        return []
    format = dataclasses.replace(
        format, label_column="-", id_column=None, columns=config.unlabelled_columns
    )
    try:
        source = ExampleFile(config.unlabelled_file, format, inputs)
    except InputError as error:
        # The reader's advice would change how the training file is read.
        raise InputError(str(error).replace("--columns", "--unlabelled_columns")) from None
    return read_rows(source)


class HeldOut:
    """The validation rows as training would read them: cut, and whatever their case or spacing.

    A pair is held out by its premise, as corpora use one for several pairs. That is unless the
    training rows have that premise too.
    """

    def __init__(self, data: TrainingData, max_tokens: int) -> None:
        self._max_tokens = max_tokens
        self._rows = {self._read(example.texts) for example in data.validation}
        trained = {self._read(texts) for texts in {example.texts[:1] for example in data.train}}
        self._premises = {row[:1] for row in self._rows} - trained

    def __contains__(self, texts: Texts) -> bool:
        row = self._read(texts)
        return row in self._rows or row[:1] in self._premises

    def _read(self, texts: Texts) -> Texts:
        return tuple(" ".join(tokenize(text)[: self._max_tokens]) for text in texts)
