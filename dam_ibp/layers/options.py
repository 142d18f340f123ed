"""The arguments that every Keras layer takes."""

from typing import TypedDict

import keras


class LayerOptions(TypedDict, total=False):
    name: str
    dtype: str | keras.DTypePolicy
    trainable: bool
