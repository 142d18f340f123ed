"""Loads a sequence classifier, and refuses any that would not be the model its owner runs."""

import json
import re
from typing import NamedTuple

import huggingface_hub
import transformers
from transformers.models.auto import tokenization_auto

from dam_ibp.data.hub import why_unavailable
from dam_ibp.files.errors import InputError, error_at
from dam_ibp.models.external.cross_encoder import CrossEncoderSettings, cross_encoder_settings
from dam_ibp.models.external.snapshot import Snapshot

# What checkpoints carry over from pretraining, and constants that transformers once saved.
_HARMLESS_WEIGHTS = re.compile(
    r"(^|\.)(position_ids|token_type_ids|inv_freq|masked_bias|attn\.bias|attention\.bias)$"
    r"|^(\w+\.)?pooler\.dense\.(weight|bias)$"
    r"|^(cls\.predictions|cls\.seq_relationship|lm_head|lm_predictions)\."
)
_AS_A_FUNCTION = "Load it in a function of your own, and audit that: --model=py:MODULE:FUNCTION."


class Pretrained(NamedTuple):
    snapshot: Snapshot
    model: transformers.PreTrainedModel
    tokenizer: transformers.PreTrainedTokenizerBase
    settings: CrossEncoderSettings


def load_pretrained(reference: str) -> Pretrained:
    """Reads no pickle, and runs none of the model's own code."""
    name = f"hf:{reference}"
    try:
        return _from_hub_or_cache(Snapshot(reference))
    except InputError as error:
        raise error_at(name, None, str(error)) from None
    except Exception as error:  # the hub, safetensors and transformers share no base class
        raise error_at(name, None, _cause(error)) from error


def _from_hub_or_cache(snapshot: Snapshot) -> Pretrained:
    """transformers asks the hub even about a cached model, and fails on a proxy's login page."""
    try:
        return _load(snapshot)
    except Exception as error:
        if snapshot.revision is None or isinstance(error, InputError):
            raise
        snapshot.stay_in_the_cache()
        try:
            return _load(snapshot)
        except InputError:
            raise
        except Exception:  # The first error says why a file is not there.
            raise error from error.__cause__


def _load(snapshot: Snapshot) -> Pretrained:
    model, tokenizer = _model(snapshot), _tokenizer(snapshot)
    settings = cross_encoder_settings(snapshot, model.config, tokenizer)
    return Pretrained(snapshot, model, tokenizer, settings)


def first_line(error: Exception) -> str:
    return str(error).strip().partition("\n")[0][:240].rstrip(".") or type(error).__name__


def _cause(error: Exception) -> str:
    cause, errors = error.__cause__, huggingface_hub.errors
    failed = (errors.HfHubHTTPError, errors.LocalEntryNotFoundError, errors.HFValidationError)
    if isinstance(cause, failed) and not isinstance(cause, errors.RevisionNotFoundError):
        return why_unavailable(cause)
    if isinstance(error, json.JSONDecodeError) and error.doc.lstrip().startswith("<"):
        return "it is not whole in the cache, and a web page came in place of the hub's answer."
    return (
        f"cannot be loaded ({first_line(error)}). It must be a folder or a model of the hub, with "
        "safetensors weights and no code of its own."
    )


def _model(snapshot: Snapshot) -> transformers.PreTrainedModel:
    settings, _ = transformers.PreTrainedConfig.get_config_dict(
        snapshot.source, revision=snapshot.revision
    )
    _check_settings(settings)
    pinned = {"revision": snapshot.revision, "trust_remote_code": False}
    model, report = transformers.AutoModelForSequenceClassification.from_pretrained(
        snapshot.source, use_safetensors=True, dtype="auto", output_loading_info=True, **pinned
    )
    if missing := sorted(report["missing_keys"]):
        raise InputError(f"has no trained classification head: its weights lack {missing[0]}.")
    if unused := sorted(k for k in report["unexpected_keys"] if not _HARMLESS_WEIGHTS.search(k)):
        raise InputError(
            f"has weights that {type(model).__name__} does not use, such as {unused[0]}, so "
            f"another class saved it. {_AS_A_FUNCTION}"
        )
    # Some models unpack their parts' outputs by name, whatever they are asked to return.
    for module in model.modules():
        if isinstance(module, transformers.PreTrainedModel):
            module.config.return_dict = True
    return model


def _check_settings(settings: dict) -> None:
    classes = settings.get("architectures") or []
    own = [name for name in classes if not hasattr(transformers, name)]
    own += filter(
        None, [(settings.get("auto_map") or {}).get("AutoModelForSequenceClassification")]
    )
    if own:
        raise InputError(f"was saved by {own[0]}, a class of its own. {_AS_A_FUNCTION}")
    if classes and not any(name.endswith("ForSequenceClassification") for name in classes):
        raise InputError(f"has no classification head: it is a {classes[0]}.")
    if settings.get("problem_type") == "regression" and len(settings.get("id2label") or "01") > 1:
        raise InputError("has a regression head with several outputs, which are no classes.")
    if "safetensors" not in (settings.get("transformers_weights") or "safetensors"):
        raise InputError("names weights in a pickle. Only safetensors weights are read.")


def _tokenizer(snapshot: Snapshot) -> transformers.PreTrainedTokenizerBase:
    settings = tokenization_auto.get_tokenizer_config(snapshot.source, revision=snapshot.revision)
    name = (settings.get("tokenizer_class") or "").removesuffix("Fast")
    if settings.get("auto_map") or (name and not tokenization_auto.tokenizer_class_from_name(name)):
        raise InputError(f"has a tokenizer with code of its own. {_AS_A_FUNCTION}")
    tokenizer = transformers.AutoTokenizer.from_pretrained(
        snapshot.source, revision=snapshot.revision, trust_remote_code=False
    )
    # Without its files, transformers makes a tokenizer that knows only the special tokens.
    if len(tokenizer) <= len(tokenizer.all_special_ids):
        raise InputError("has no tokenizer. Save it beside the model.")
    return tokenizer
