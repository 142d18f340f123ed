"""What sentence-transformers saves beside a `CrossEncoder`, and transformers would ignore."""

from collections.abc import Iterator
from typing import NamedTuple

import transformers

from dam_ibp.files.errors import InputError
from dam_ibp.models.external.snapshot import Snapshot

# Any other setting, such as do_lower_case or one of a later release, may change the scores.
_KNOWN_OF_THE_MODEL = {"__version__", "model_type", "prompts", "default_prompt_name"}
_KNOWN_OF_THE_MODEL |= {"activation_fn", "similarity_fn_name", "requirements"}
_KNOWN_OF_THE_MODULE = {"transformer_task", "modality_config", "module_output_name"}
_KNOWN_OF_THE_MODULE |= {"max_seq_length", "unpad_inputs"}


class CrossEncoderSettings(NamedTuple):
    """Those that an audit can follow. With `sigmoid`, each output is a yes or no of its own."""

    max_length: int | None
    sigmoid: bool


def cross_encoder_settings(
    snapshot: Snapshot,
    config: transformers.PreTrainedConfig,
    tokenizer: transformers.PreTrainedTokenizerBase,
) -> CrossEncoderSettings:
    """Refuses a model whose own `predict` does more than tokenize the pair and run the network."""
    modules = snapshot.read_json("modules.json") or []
    in_config = getattr(config, "sentence_transformers", None) or {}
    model = (modules and snapshot.read_json("config_sentence_transformers.json")) or {}
    module = (modules and snapshot.read_json("sentence_bert_config.json")) or {}
    activation = (
        model.get("activation_fn")
        or in_config.get("activation_fn")
        or getattr(config, "sbert_ce_default_activation_function", None)
        or "Identity"
    ).rpartition(".")[2]
    causes = list(_additions(modules, model, module))
    if activation not in ("Identity", "Sigmoid", "Softmax"):
        causes.append(f"the activation {activation}")
    if tokenizer.chat_template and (in_config or modules) and "modality_config" not in module:
        causes.append("a chat template")
    if causes:
        raise InputError(
            f"is a CrossEncoder of sentence-transformers with {causes[0]}, which hf: would not "
            "apply. Write a function that returns model.predict(pairs, activation_fn="
            "torch.nn.Identity()), and audit that: --model=py:MODULE:FUNCTION."
        )
    return CrossEncoderSettings(module.get("max_seq_length"), activation == "Sigmoid")


def _additions(modules: list[dict], model: dict, module: dict) -> Iterator[str]:
    if (model.get("prompts") or {}).get(model.get("default_prompt_name")):
        yield "a default prompt"
    if "message" in module.get("modality_config", ()):
        yield "a chat template"
    for at, each in enumerate(modules):
        package, *_, kind = each["type"].split(".")
        if at or each["path"] or (package, kind) != ("sentence_transformers", "Transformer"):
            yield f"the module {each['type']}"
    if module.get("transformer_task", "sequence-classification") != "sequence-classification":
        yield f"the task {module['transformer_task']}"
    for settings, known in ((model, _KNOWN_OF_THE_MODEL), (module, _KNOWN_OF_THE_MODULE)):
        yield from (f"the setting {key}" for key in settings if settings[key] and key not in known)
