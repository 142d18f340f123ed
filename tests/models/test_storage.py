import json
import shutil
import zipfile
from pathlib import Path

import h5py
import keras
import numpy as np
import pytest

import dam_ibp
from dam_ibp.models import parts, storage
from dam_ibp.models.dam import storage as dam_storage
from dam_ibp.models.dam.storage import save
from dam_ibp.models.guarded import storage as guard_storage
from dam_ibp.models.guarded.network import EvidenceArchitecture, EvidenceNetwork
from tests import toy


@pytest.fixture
def directory(tmp_path):
    return shutil.copytree(toy.SAVED / "model_v1", tmp_path / "model")


def edit_manifest(directory, **changes):
    path = directory / "model.json"
    path.write_text(json.dumps({**json.loads(path.read_text()), **changes}))


def test_a_model_of_format_1_still_gives_its_logits(directory):
    expected = json.loads((toy.SAVED / "model_v1_outputs.json").read_text())
    results = dam_ibp.load(directory).predict(expected["pairs"])
    np.testing.assert_allclose(
        [list(r.logits.values()) for r in results], expected["logits"], atol=1e-9
    )
    assert storage.load(directory).fingerprint() == expected["model_sha256"]


def test_round_trip_and_keras_own_loader(tmp_path):
    classifier = toy.classifier(3)
    save(classifier, tmp_path)
    assert (
        storage.load(tmp_path).fingerprint()
        == classifier.fingerprint()
        != toy.classifier().fingerprint()
    )
    network = keras.models.load_model(tmp_path / "model.keras")
    np.testing.assert_equal(network.get_weights(), classifier.network.get_weights())


@pytest.mark.parametrize(
    "name", ["model.json", "model.keras", "vectors/table.npy", "vectors/index.json"]
)
@pytest.mark.parametrize("fault", ["truncated", "foreign", "missing"])
def test_a_broken_file_is_named(directory, name, fault):
    path = directory / name
    content = path.read_bytes()
    path.unlink()
    if fault != "missing":
        path.write_bytes(content[: len(content) // 2] if fault == "truncated" else b'{"a": 1}')
    with pytest.raises(dam_ibp.InputError, match=str(directory)):
        storage.load(directory)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": 99}, "Upgrade dam-ibp"),
        ({"labels": ["yes", "no"]}, "does not describe"),
        ({"labels": [0, 1, 2]}, "not distinct names"),
        ({"labels": ["a", "b", "c", "a"]}, "not distinct names"),
        ({"labels": "abc"}, "not distinct names"),
        ({"vectors": None}, "is damaged"),
        ({"vectors": {"kind": "random", "sha256": "0"}}, "not those it was trained on"),
    ],
)
def test_a_wrong_manifest(directory, changes, message):
    edit_manifest(directory, **changes)
    with pytest.raises(dam_ibp.InputError, match=message):
        storage.load(directory)


def edit_network(directory, change):
    path = directory / "model.keras"
    with zipfile.ZipFile(path) as archive:
        members = {name: archive.read(name) for name in archive.namelist()}
    change(config := json.loads(members["config.json"]))
    with zipfile.ZipFile(path, "w") as archive:
        for name, content in {**members, "config.json": json.dumps(config)}.items():
            archive.writestr(name, content)


@pytest.mark.parametrize("name", ["units", "vector_size", "classes"])
def test_a_size_that_the_file_cannot_hold_is_refused_before_it_is_built(directory, name):
    edit_network(directory, lambda config: config["config"]["architecture"].update({name: 10**8}))
    with pytest.raises(dam_ibp.InputError, match=f"cannot be those of {name}=100000000"):
        storage.load(directory)


def test_loading_builds_no_class_that_the_file_names(directory):
    foreign = {"module": "no_such_module", "class_name": "Other", "registered_name": "Other"}
    edit_network(directory, lambda config: config.update(foreign))
    assert (
        storage.load(directory).fingerprint() == storage.load(toy.SAVED / "model_v1").fingerprint()
    )


def test_a_model_of_format_2_still_reads_single_texts():
    expected = json.loads((toy.SAVED / "model_v2_outputs.json").read_text())
    results = dam_ibp.load(toy.SAVED / "model_v2").predict(expected["texts"])
    found = [list(result.logits.values()) for result in results]
    np.testing.assert_allclose(found, expected["logits"], atol=1e-9)
    assert storage.load(toy.SAVED / "model_v2").fingerprint() == expected["model_sha256"]


@pytest.mark.parametrize("name", ["model_v1", "model_v2", "run_v1", "guarded_v2", "single guard"])
def test_the_weights_are_read_as_keras_reads_them(name, tmp_path):
    directory, module = toy.SAVED / name, guard_storage if "guard" in name else dam_storage
    if name == "single guard":
        network = EvidenceNetwork(EvidenceArchitecture(5, 2, paired=False, units=7))
        network.set_weights(
            [np.random.default_rng(0).normal(size=w.shape) for w in network.weights]
        )
        network.save((directory := tmp_path) / "model.keras")
    stored = parts._load_network(
        directory / "model.keras", module.KERAS_CLASS, module.weights.layout
    )
    ours = stored.get_weights()
    stored.built.load_weights(directory / "model.keras")
    np.testing.assert_equal(ours, stored.built.get_weights())


def test_a_change_to_the_keras_network_of_a_loaded_model_counts(directory):
    model = dam_ibp.load(directory)
    before = model.classifier.fingerprint()
    model.classifier.network.classify.bias.assign([0, 99, 0])
    assert model.predict([("a dog", "a cat")])[0].confidence > 90
    assert model.classifier.fingerprint() != before


@pytest.mark.parametrize("fault", ["shape", "missing", "link", "elsewhere"])
def test_weights_that_do_not_fit_or_lie_in_another_file_are_refused(directory, fault, tmp_path):
    with zipfile.ZipFile(directory / "model.keras") as archive:
        archive.extractall(unpacked := tmp_path / "unpacked")
    other, name = tmp_path / "other", "classify/vars/1"
    shutil.copy(unpacked / "model.weights.h5", other)
    with h5py.File(unpacked / "model.weights.h5", "r+") as file:
        del file[name]
        if fault == "shape":
            file[name] = np.zeros(4)
        elif fault == "link":
            file[name] = h5py.ExternalLink(other, name)
        elif fault == "elsewhere":
            file.create_dataset(name, (3,), "i1", external=[(other, 0, 3)])
    Path(shutil.make_archive(tmp_path / "new", "zip", unpacked)).replace(directory / "model.keras")
    with pytest.raises(dam_ibp.InputError, match=r"not those of its architecture|another file"):
        storage.load(directory)
