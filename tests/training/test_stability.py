"""Training for a stable label, against the plain reference."""

import numpy as np
import pytest
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import dam_ibp
from dam_ibp.cli import train
from dam_ibp.data.examples import Example
from dam_ibp.models.dam.training.config import STABLE, DamConfig
from dam_ibp.models.dam.training.trainable import encode
from dam_ibp.models.dam.training.validation import Validator
from tests import reference, toy


def test_the_validation_figure_is_that_of_brute_force(eager):
    """Its beam of 3 is exhaustive for two deletions from four words."""
    classifier, pairs = toy.wavering(), toy.sentences(40, 4)
    plain, examples, stable = reference.Reference(classifier), [], []
    for premise, hypothesis in (map(str.split, pair) for pair in pairs):
        label = toy.LABELS[plain.logits(premise, hypothesis).argmax()]
        examples.append(Example((" ".join(premise), " ".join(hypothesis)), label))
        margins = reference.margins(lambda left, h=hypothesis: plain.logits(left, h), premise)
        allowed = reference.deletions([False] * len(premise), 2)
        if premise[1:]:  # A text with no reduction is not counted.
            stable.append(all(margins[gone] <= -1e-4 for gone in allowed))
    config = DamConfig(method="stable_label", max_deletions=2)
    encoded = encode(examples, toy.LABELS, classifier.vectors)
    validator = Validator(classifier.network.architecture, config, encoded)
    assert 0.1 < np.mean(stable) < 0.9
    assert validator(classifier.network.get_weights())[STABLE] == pytest.approx(np.mean(stable))


def test_with_votes_no_word_outweighs_the_rest(tmp_path, eager):
    rows = [("a warm , funny film", "positive"), ("a dull , slow film", "negative")] * 20
    flags = [f"--train_file={toy.write_pairs(tmp_path / 'in.csv', rows, ('text', 'label'))}"]
    flags += ["--embeddings=random", "--steps=12", "--learning_rate=1", "--vector_noise=0.1"]
    folder = tmp_path / "model"
    assert train.main(["--flagfile=flags/text_stable.cfg", *flags, f"--model_dir={folder}"]) == 0
    [result] = dam_ibp.load(folder).verify([rows[0][0]], explain=True, verifier="none")
    assert 0.1 < np.abs(result.effects).max() <= np.log(2) + 1e-3
    logs = {path.parent for path in folder.rglob("events.*")}
    tags = [tag for each in logs for tag in EventAccumulator(str(each)).Reload().Tags()["tensors"]]
    assert any(STABLE in tag for tag in tags)
