"""The gradients of tiny transformers, held to what a small change really does."""

import numpy as np
import pytest

import dam_ibp
from dam_ibp.models import storage
from dam_ibp.models.external.batcher import Slope
from tests import reference, toy

torch = pytest.importorskip("torch")
transformers = pytest.importorskip("transformers")

LONG = " ".join((toy.WORDS * 3)[:30])


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return toy.transformer(tmp_path_factory.mktemp("tiny"))


def test_a_words_slope_is_the_effect_of_fading_it(folder):
    pair, weights = ("a cat sleeps", "the dog  runs"), (1.0, -0.25, -0.75)
    model = transformers.AutoModelForSequenceClassification.from_pretrained(folder).double()
    inputs = transformers.AutoTokenizer.from_pretrained(folder)(*pair, return_tensors="pt")

    def faded(token, by):
        mask = torch.zeros(1, 1, 9, 9, dtype=torch.float64)
        mask[..., token] = -by
        return model(**{**inputs, "attention_mask": mask}).logits[0].detach().numpy() @ weights

    with torch.inference_mode():
        [slopes] = storage.load(f"hf:{folder}").slopes([Slope(pair, 1, weights)])
    wanted = [(faded(token, 1e-5) - faded(token, 0)) / 1e-5 for token in (5, 6, 7)]
    assert [slopes[:3].sum(), slopes[4:7].sum(), slopes[9:].sum()] == pytest.approx(
        wanted, abs=1e-3
    )
    assert np.abs(wanted).max() > 0.01 and not slopes[[3, 7, 8]].any()


@pytest.mark.parametrize(
    ("family", "guides"), [("Bert", True), ("GPT2", True), ("DebertaV2", False)]
)
def test_a_model_is_searched_with_its_gradients_or_without(folder, tmp_path, family, guides):
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    tokenizer.save_pretrained(tmp_path)
    sizes = {"hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2}
    config = getattr(transformers, f"{family}Config")(
        vocab_size=len(tokenizer), pad_token_id=0, initializer_range=0.5, **sizes
    )
    config.intermediate_size = config.pooler_hidden_size = 16
    torch.manual_seed(0)
    network = getattr(transformers, f"{family}ForSequenceClassification")(config).eval()
    network.save_pretrained(tmp_path)
    model, scored = dam_ibp.load(f"hf:{tmp_path}"), []
    forward = model.classifier._forward
    model.classifier._forward = lambda rows: scored.extend(rows) or forward(rows)
    [result] = model.verify([LONG])
    assert model.classifier.has_slopes() == guides == (len(scored) < 150)
    logits = network(**tokenizer(result.witness.text, return_tensors="pt")).logits[0].tolist()
    again = reference.log_odds(np.array(logits), model.labels.index(result.prediction))
    assert result.confidence < again == pytest.approx(result.witness.confidence, abs=1e-4)


def test_sentences_and_independent_labels_are_guided_too(tmp_path):
    saved = toy.transformer(tmp_path, ("toxic", "rude"), problem_type="multi_label_classification")
    model, asked = dam_ibp.load(f"hf:{saved}"), []
    backward = model.classifier._backward
    model.classifier._backward = lambda *given: asked.extend(given[1].tolist()) or backward(*given)
    text = " ".join(f"{word.capitalize()} runs." for word in toy.WORDS[:10])
    results = model.verify([text], unit="sentence")
    assert [len(result.text_tokens) for result in results] == [10, 10]
    for result, direction in zip(results, np.eye(2), strict=True):
        sign = 1 if result.prediction == result.output else -1
        assert (sign * direction).tolist() in asked[1:]


def test_a_backward_pass_that_fails_costs_only_the_guidance(folder):
    model = dam_ibp.load(f"hf:{folder}")
    assert model.classifier.has_slopes()

    def out_of_memory(*given):
        raise RuntimeError("out of memory")

    model.classifier._backward = out_of_memory
    [result] = model.verify([LONG])
    assert result.verdict == "violated"
