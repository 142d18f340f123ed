"""A saved transformer is audited as its owner runs it, or it is refused."""

import json
import shutil

import numpy as np
import pytest
import tokenizers

import dam_ibp
from dam_ibp.data.examples import Example
from dam_ibp.models import storage
from tests import hub, reference, toy

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")
safetensors = pytest.importorskip("safetensors.torch")

VOCABULARY = ["<s>", "<pad>", "</s>", "<unk>", *toy.WORDS]
SIZES = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
SIZES |= {"num_hidden_layers": 1, "initializer_range": 0.5}


def save(folder, family, config=None, **settings):
    """A tiny model of a family of transformers, with a tokenizer that states no limit."""
    words = tokenizers.models.WordLevel({word: n for n, word in enumerate(VOCABULARY)}, "<unk>")
    tokenizer = tokenizers.Tokenizer(words)
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    tokenizer.post_processor = tokenizers.processors.TemplateProcessing(
        "<s> $A </s>", "<s> $A </s> $B </s>", [("<s>", 0), ("</s>", 2)]
    )
    special = {"bos_token": "<s>", "pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
    transformers.TokenizersBackend(tokenizer_object=tokenizer, **special).save_pretrained(folder)
    settings = {"vocab_size": len(VOCABULARY), "pad_token_id": 1, **settings}
    config = config or getattr(transformers, f"{family}Config")(**settings)
    torch.manual_seed(0)
    getattr(transformers, f"{family}ForSequenceClassification")(config).save_pretrained(folder)
    return folder


def edit(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


def add_weights(folder, name):
    path = folder / "model.safetensors"
    weights = {key: tensor.clone() for key, tensor in safetensors.load_file(path).items()}
    safetensors.save_file(weights | {name: torch.ones(16)}, path, {"format": "pt"})


def as_its_owner(folder, text):
    """A model that has seen no other text."""
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    inputs = transformers.AutoTokenizer.from_pretrained(folder)(text, return_tensors="pt")
    return model(**inputs).logits[0].detach().double().numpy()


def assert_same_logits(folder, texts, original=None):
    for text, result in zip(texts, dam_ibp.load(f"hf:{folder}").predict(texts), strict=True):
        wanted = as_its_owner(original or folder, text)
        np.testing.assert_allclose(list(result.logits.values()), wanted, atol=1e-4)


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    return save(tmp_path_factory.mktemp("tiny"), "Roberta", max_position_embeddings=12, **SIZES)


@pytest.fixture
def folder(original, tmp_path):
    return shutil.copytree(original, tmp_path / "copy")


@pytest.mark.parametrize(
    ("file", "changes"),
    [
        ("config.json", {"architectures": ["MaxPoolRobertaForSequenceClassification"]}),
        ("config.json", {"auto_map": {"AutoModelForSequenceClassification": "mine.Model"}}),
        ("tokenizer_config.json", {"tokenizer_class": "StemmingTokenizer"}),
        ("tokenizer_config.json", {"auto_map": {"AutoTokenizer": ["mine.Tokenizer", None]}}),
    ],
)
def test_a_class_of_its_own_is_refused(folder, file, changes):
    edit(folder / file, **changes)
    with pytest.raises(dam_ibp.InputError, match=r"of its own.*--model=py:"):
        dam_ibp.load(f"hf:{folder}")


def test_weights_that_would_be_dropped_are_refused_unless_harmless(folder, original):
    for name in ("roberta.pooler.dense.bias", "lm_head.bias"):
        add_weights(folder, name)
    assert_same_logits(folder, ["a dog"], original)
    add_weights(folder, "gate.weight")
    with pytest.raises(dam_ibp.InputError, match=r"does not use, such as gate\.weight.*py:"):
        dam_ibp.load(f"hf:{folder}")


@pytest.mark.parametrize("lost", [[], ["config.json", "model.safetensors"]])
def test_an_adapter_must_be_merged(folder, lost):
    (folder / "adapter_config.json").write_text('{"peft_type": "LORA"}')
    for name in lost:
        (folder / name).unlink()
    with pytest.raises(dam_ibp.InputError, match="Merge the adapter"):
        dam_ibp.load(f"hf:{folder}")


def test_the_hash_covers_exactly_what_is_loaded(folder, original):
    def fingerprint(path=folder):
        return storage.load(f"hf:{path}").fingerprint()

    shutil.copy(folder / "model.safetensors", folder / "model.fp16.safetensors")
    (folder / "vocab.json").write_text("{}")
    assert fingerprint() == fingerprint(original)
    edit(folder / "tokenizer.json", normalizer={"type": "Lowercase"})
    assert fingerprint() != fingerprint(original)


def test_the_hash_covers_every_shard(folder):
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder)
    (folder / "model.safetensors").unlink()
    found = set()
    for _ in range(2):
        model.classifier.out_proj.bias.data += 1
        model.save_pretrained(folder, max_shard_size="3KB")
        found.add(storage.load(f"hf:{folder}").fingerprint())
    assert len(found) == 2 and not (folder / "model.safetensors").exists()


def test_half_precision_is_run_as_saved_and_proves_nothing_close(folder):
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder).bfloat16()
    model.classifier.out_proj.weight.data *= 0.01
    model.classifier.out_proj.bias.data += torch.tensor([4.0, 0])
    model.save_pretrained(folder)
    texts = ["a dog runs", "the cat sleeps", "red man"]
    assert_same_logits(folder, texts)
    results = dam_ibp.load(f"hf:{folder}").verify(texts)
    assert {(result.verdict, result.reason) for result in results} == {("undecided", "numerical")}


def test_big_bird_answers_alike_after_a_short_text(tmp_path):
    folder = save(tmp_path, "BigBird", block_size=2, num_random_blocks=1, **SIZES)
    long = " ".join(toy.WORDS[:10] * 2)
    assert_same_logits(folder, ["a dog", long])
    [result] = dam_ibp.load(f"hf:{folder}").verify([long], budget=60)
    full = as_its_owner(folder, long)
    replayed = reference.log_odds(as_its_owner(folder, result.witness.text), full.argmax())
    assert result.witness.confidence == pytest.approx(replayed, abs=1e-4)


def test_bart_reads_its_end_token_beside_another_text(tmp_path):
    sizes = {"d_model": 16, "encoder_ffn_dim": 16, "decoder_ffn_dim": 16, "init_std": 0.5}
    folder = save(tmp_path, "Bart", encoder_layers=1, decoder_layers=1, **sizes)
    assert_same_logits(folder, ["a </s> dog", "a red dog", "the red cat"])


def test_gemma_3_keeps_its_padding_token_in_its_text_config(tmp_path):
    text = {**SIZES, "vocab_size": 20, "num_key_value_heads": 1, "head_dim": 8, "pad_token_id": 1}
    vision = {**SIZES, "image_size": 4, "patch_size": 2}
    config = transformers.Gemma3Config(
        text_config=text, vision_config=vision, mm_tokens_per_image=4
    )
    assert_same_logits(save(tmp_path, "Gemma3", config), ["a dog", "a cat"])


def test_tuples_for_outputs_and_numbers_for_labels(folder, original):
    edit(folder / "config.json", return_dict=False, id2label={"0": 1, "1": 5})
    assert_same_logits(folder, ["a dog"], original)
    assert dam_ibp.load(f"hf:{folder}").labels == ("1", "5")


def test_a_text_past_a_table_is_a_bad_row(folder):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokenizer.add_tokens(["zebra"])
    tokenizer.save_pretrained(folder)
    model = storage.load(f"hf:{folder}")
    assert model.problem(Example(("a " * 8,))) is None
    assert np.isfinite(model.logits([("a " * 8,)])).all()
    assert "11 of the model's tokens" in model.problem(Example(("a " * 9,)))
    assert "'zebra', for which the model has no" in model.problem(Example(("a zebra",)))


def test_a_failure_on_one_text_is_that_texts(folder, monkeypatch, logged):
    kind, dog = transformers.RobertaForSequenceClassification, VOCABULARY.index("dog")
    forward = kind.forward

    def fussy(self, input_ids, **inputs):
        if (input_ids[:, 1] == dog).any():
            raise RuntimeError("no dogs first")
        return forward(self, input_ids, **inputs)

    monkeypatch.setattr(kind, "forward", fussy)
    results = dam_ibp.load(f"hf:{folder}").verify(["a dog", "a cat"], allowed_rise=99)
    assert [result.reason for result in results] == ["numerical", "exhaustive"]
    assert "no dogs first" in logged.text
    monkeypatch.setattr(kind, "forward", lambda self: None)
    with pytest.raises(dam_ibp.InputError, match="fails on any text"):
        dam_ibp.load(f"hf:{folder}").predict(["a cat"])


def test_the_cpu_is_chosen_before_a_gpu_is_touched_and_tf32_is_off(folder, monkeypatch):
    # Moving a model to the GPU fails on a machine that only claims to have one.
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    model, seen = dam_ibp.load(f"hf:{folder}", device="cpu"), []
    convolutions = torch.backends.cudnn.conv
    model.classifier._model.register_forward_hook(
        lambda *_: seen.append((convolutions.fp32_precision, torch.is_autocast_enabled("cpu")))
    )
    with torch.autocast("cpu"):
        model.predict(["a dog"])
    assert seen == [("ieee", False)] and convolutions.fp32_precision == "tf32"


@pytest.mark.parametrize(
    ("status", "code", "message"),
    [(404, "RepoNotFound", "no such model"), (401, "GatedRepo", "gated.*hf auth login")],
)
def test_what_the_hub_refuses(status, code, message, tmp_path):
    refusal = pytest.raises(dam_ibp.InputError, match=f"hf:no/such: .*{message}")
    with hub.answering(tmp_path, status, code), refusal:
        dam_ibp.load("hf:no/such")


@pytest.mark.parametrize("status", [200, 403, 503])
def test_a_cached_model_loads_whatever_the_hub_answers(original, tmp_path, status):
    hub.put_in_cache(original, tmp_path, "me/tiny")
    with hub.answering(tmp_path, status) as asked:
        model = storage.load("hf:me/tiny")
    assert asked and model.revision == "a" * 40
    assert model.fingerprint() == storage.load(f"hf:{original}").fingerprint()


def test_a_web_page_is_not_blamed_on_a_model_that_is_not_cached(tmp_path):
    with hub.answering(tmp_path, 200), pytest.raises(dam_ibp.InputError, match="not in the cache"):
        dam_ibp.load("hf:me/tiny")


TRANSFORMER = {"path": "", "type": "sentence_transformers.base.modules.transformer.Transformer"}
MODEL, MODULE = "config_sentence_transformers.json", "sentence_bert_config.json"


@pytest.fixture
def cross_encoder(folder):
    files = {
        "modules.json": [TRANSFORMER],
        MODEL: {"prompts": {"ask": "the "}, "activation_fn": "torch.nn.modules.linear.Identity"},
        MODULE: {"transformer_task": "sequence-classification", "modality_config": {"text": {}}},
    }
    for name, settings in files.items():
        (folder / name).write_text(json.dumps(settings))
    return folder


@pytest.mark.parametrize(
    ("file", "changes", "cause"),
    [
        (MODEL, {"default_prompt_name": "ask"}, "a default prompt"),
        (MODEL, {"activation_fn": "torch.nn.modules.activation.Tanh"}, "the activation Tanh"),
        (MODULE, {"modality_config": {"text": {}, "message": {}}}, "a chat template"),
        (MODULE, {"do_lower_case": True}, "the setting do_lower_case"),
        (MODULE, {"processing_kwargs": {"text": {"max_length": 4}}}, "the setting processing"),
        ("modules.json", [TRANSFORMER, {"path": "1", "type": "st.Dense"}], "the module st.Dense"),
    ],
)
def test_a_cross_encoder_that_does_more_is_refused(cross_encoder, file, changes, cause):
    if isinstance(changes, list):
        (cross_encoder / file).write_text(json.dumps(changes))
    else:
        edit(cross_encoder / file, **changes)
    with pytest.raises(dam_ibp.InputError, match=f"CrossEncoder .* with {cause}.*--model=py:"):
        dam_ibp.load(f"hf:{cross_encoder}")


def test_an_older_cross_encoder_would_apply_its_chat_template(folder):
    (folder / "chat_template.jinja").write_text("the {{ messages[0].content }}")
    assert_same_logits(folder, ["a dog"])
    edit(folder / "config.json", sentence_transformers={"version": "4.1.0"})
    with pytest.raises(dam_ibp.InputError, match="with a chat template"):
        dam_ibp.load(f"hf:{folder}")


def test_a_cross_encoders_limit_and_sigmoid_are_followed(cross_encoder):
    assert_same_logits(cross_encoder, ["a red dog"])
    edit(cross_encoder / MODULE, max_seq_length=4, do_lower_case=False)
    edit(cross_encoder / MODEL, activation_fn="torch.nn.modules.activation.Sigmoid")
    model = storage.load(f"hf:{cross_encoder}")
    assert model.outputs == ("LABEL_0", "LABEL_1")
    assert "would cut it to 4" in model.problem(Example(("a red dog",)))
