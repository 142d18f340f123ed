import json
import shutil
import zipfile

import keras
import numpy as np
import pytest

import dam_ibp
from dam_ibp.models import storage
from dam_ibp.models.dam.storage import save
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
