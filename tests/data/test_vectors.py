import gzip

import huggingface_hub
import numpy as np
import pytest
from numpy.testing import assert_allclose

from dam_ibp import InputError
from dam_ibp.data import hub
from dam_ibp.data.vector_files import read_vectors
from dam_ibp.data.vectors import RandomVectors, load_vectors

GLOVE = "dog 3 4 0\n. . . 0 1 0\ncat -1 0 0.0\n1\u00a0/2 0 0 2\nat 9 1 1 1\n"


@pytest.mark.parametrize(
    "content",
    [
        GLOVE.encode(),
        f"5 3\n{GLOVE}".replace("\n", " \r\n").encode("utf-8-sig"),
        gzip.compress(GLOVE.encode()),
        f"\n{GLOVE}\n".encode("utf-16"),
    ],
    ids=["glove", "word2vec from Windows", "gzip", "utf-16"],
)
def test_text_files_and_words_with_spaces(tmp_path, content):
    (path := tmp_path / "vectors.txt").write_bytes(content)
    found = read_vectors(path).lookup(["dog", ". . .", "1\u00a0/2", "Cat"])
    assert_allclose(found, [[0.6, 0.8, 0], [0, 1, 0], [0, 0, 1], [-1, 0, 0]], atol=1e-3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a 1 2\nb 1\n", "line 2: expected a word and 2 numbers"),
        ("a 1.0 2\nb 1.0 2 3\n", "line 2: expected a word and 2 numbers"),
        ("a 1 2\nb 1 x\n", "line 2: could not convert"),
        ("a 1 nan\n", "line 1: holds a number that is not finite"),
        ("3 2\na 1 2\n", "its header says 3"),
        ("", "holds no word vectors"),
    ],
)
def test_bad_files(tmp_path, text, message):
    (path := tmp_path / "vectors.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        read_vectors(path)


def test_unknown_words_share_a_hundred_vectors(tmp_path):
    (path := tmp_path / "vectors.txt").write_text(GLOVE)
    vectors = read_vectors(path)
    assert len(np.unique(vectors.lookup([f"w{n}" for n in range(3000)]), axis=0)) == 100
    assert not vectors.cased
    path.write_text("Dog 1 0\ndog 0 1\n")
    assert read_vectors(path).cased


@pytest.mark.parametrize("kind", ["random", "listed", "pieces"])
def test_stored_vectors_are_the_very_ones_trained_on(tmp_path, kind, request):
    (path := tmp_path / "vectors.txt").write_text(GLOVE)
    vectors = {
        "random": lambda: RandomVectors.of_size(7),
        "listed": lambda: read_vectors(path),
        "pieces": lambda: request.getfixturevalue("shipped").vectors,
    }[kind]()
    vectors.save(tmp_path)
    words = ["dog", "unheardofword", "собака", "🐕"]
    found = load_vectors(tmp_path, kind).lookup(words)
    assert (found == vectors.lookup(words)).all()
    assert_allclose(np.linalg.norm(found, axis=1), 1, rtol=1e-6)


def test_hub_vectors_know_meaning(shipped):
    dog, puppy, piano = shipped.vectors.lookup(["dog", "puppy", "piano"])
    assert dog @ puppy > dog @ piano + 0.2


def test_a_download_is_pinned_and_checked(tmp_path, monkeypatch):
    (path := tmp_path / "file").write_text("something else")
    asked = []
    monkeypatch.setattr(
        huggingface_hub, "hf_hub_download", lambda *a, revision: asked.append(revision) or path
    )
    with pytest.raises(InputError, match="has the wrong hash"):
        hub.hub_vectors(hub.MINILM)
    assert len(asked[0]) == 40
