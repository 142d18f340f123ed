"""A second kind of model goes through the same flags, loop, checkpoints and choice of weights."""

import dataclasses
import json

import keras
import numpy as np
import pytest
import tensorflow as tf

from dam_ibp.cli import train
from dam_ibp.models.trainable import Trainable
from dam_ibp.models.training_config import TrainingConfig, setting
from dam_ibp.training import config
from tests import toy


@dataclasses.dataclass(frozen=True)
class PriorConfig(TrainingConfig):
    softness: float = setting(1.0, "Divides the exported logits.")
    learning_rate: float = setting(0.1, "Another default for a shared flag.")


class Prior(Trainable):
    """Learns the classes' shares, and reads no text."""

    def __init__(self, config):
        pass

    def read(self, data, vectors):
        self.classes = len(data.labels)
        self.labels = np.array([data.labels.index(example.label) for example in data.train])

    def network(self, config):
        layers = [keras.Input((1,)), keras.layers.Dense(self.classes, None, False, "zeros")]
        return keras.Sequential(layers)

    def batches(self, config, first_step, replicas):
        return tf.data.Dataset.from_tensors({"label": self.labels}).repeat()

    def loss(self, network, config, state):
        def measure(batch):
            logs = tf.nn.log_softmax(network(tf.ones([1, 1])))[0]
            return {"loss": -tf.reduce_mean(tf.gather(logs, batch["label"]))}

        return measure

    def validator(self, config):
        return lambda weights: {"accuracy": 0.5, "nll": 1.0}

    def export(self, config, weights, training, directory):
        shares = tf.nn.softmax(weights[0][0] / config.softness).numpy().tolist()
        (directory / "prior.json").write_text(json.dumps(shares))
        return {"largest_share": max(shares)}


def test_a_kind_is_one_line_in_the_table(tmp_path, monkeypatch, capsys):
    monkeypatch.setitem(config.KINDS, "prior", config.Kind(PriorConfig, f"{__name__}:Prior"))
    rows = [("text", label) for label in "aaab"]
    texts = toy.write_pairs(tmp_path / "texts.csv", rows, ("text", "label"))
    flags = [f"--train_file={texts}", f"--validation_file={texts}", f"--model_dir={tmp_path}"]
    flags += ["--kind=prior", "--embeddings=random", "--steps=200", "--softness=0.5"]
    assert train.main(flags) == 0
    assert json.loads((tmp_path / "prior.json").read_text()) == pytest.approx([0.9, 0.1], abs=1e-3)
    assert "validation accuracy 50.0%, largest share 90.0%." in capsys.readouterr().out

    assert train.main([*flags, "--select_start", f"--model_dir={tmp_path / 'kept'}"]) == 0
    assert json.loads((tmp_path / "kept" / "prior.json").read_text()) == [0.5, 0.5]
    assert "no step improved on the first weights" in capsys.readouterr().err

    assert train.main([*flags, "--softness=2"]) == 1
    assert "--softness was 0.5" in capsys.readouterr().err
    assert train.main([*flags, "--hinge=probability"]) == 2
    assert "--hinge is not a setting of --kind=prior" in capsys.readouterr().err
