"""Import this, and `keras.models.load_model` opens the `model.keras` of a model directory."""

import dam_ibp.models.dam.network
import dam_ibp.models.guarded.network  # noqa: F401
