import gzip
import json
import shutil

import huggingface_hub
import ml_dtypes
import numpy as np
import pytest
import tokenizers
from numpy.testing import assert_allclose
from safetensors.numpy import save_file

from dam_ibp import InputError
from dam_ibp.data import hub
from dam_ibp.data.vector_files import read_vectors
from dam_ibp.data.vectors import PieceVectors, RandomVectors, load_vectors
from dam_ibp.files.hashing import file_sha256
from tests.hub import answering, put_in_cache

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
        ("PK\x03\x04", "Unpack it"),
    ],
)
def test_bad_files(tmp_path, text, message):
    (path := tmp_path / "vectors.txt").write_text(text)
    with pytest.raises(InputError, match=message):
        read_vectors(path)


def test_binary_word2vec_is_named(tmp_path):
    rows = np.random.default_rng(0).normal(size=(20, 50)).astype(np.float32)
    (path := tmp_path / "v.bin").write_bytes(
        b"20 50\n" + b"".join(b"a %b\n" % row.data for row in rows)
    )
    with pytest.raises(InputError, match="Save binary vectors as text"):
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


def test_a_download_is_pinned_and_checked(tmp_path, cache, monkeypatch):
    (path := tmp_path / "file").write_text("something else")
    asked = []
    monkeypatch.setattr(
        huggingface_hub, "hf_hub_download", lambda *a, revision: asked.append(revision) or path
    )
    with pytest.raises(InputError, match="has the wrong hash"):
        hub.hub_vectors(hub.MINILM)
    assert len(asked[0]) == 40


def test_a_word_cut_inside_a_character_costs_only_itself(tmp_path, logged):
    path = tmp_path / "vectors.txt"
    path.write_bytes("3 2\ncafé 1 0\ndéjà 1 1\nnaïve 0 1\n".encode().replace(b"\xa0", b""))
    with pytest.raises(InputError, match=r"mixes encodings.*--encoding"):
        read_vectors(path)
    assert read_vectors(path, "utf-8").lookup(["café", "naïve"]).tolist() == [[1, 0], [0, 1]]
    assert "not text: 1, the first on line 3" in logged.text


TOKENS = ["the", "Ġthe", "of", "Ġof", "dog", "Ġdog", ".", "Ġ.", "?"]
TABLE = np.eye(len(TOKENS), dtype=np.float32)


@pytest.fixture
def folder(tmp_path):
    """A model whose words include the space before them, as those of GPT-2 do."""
    words = tokenizers.models.WordLevel({word: row for row, word in enumerate(TOKENS)}, "?")
    tokenizer = tokenizers.Tokenizer(words)
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
    tokenizer.save(str(tmp_path / "tokenizer.json"))
    save_file({"wte.weight": TABLE, "wpe.weight": TABLE[:1]}, tmp_path / "model.safetensors")
    return tmp_path


def tokens_of(vectors):
    return [TOKENS[row] for row in vectors.lookup(["dog", "."]).argmax(axis=1)]


def test_a_word_gets_its_token_in_running_text_and_stored_vectors_keep_theirs(folder):
    hub.hub_vectors(str(folder)).save(folder / "new")
    assert tokens_of(load_vectors(folder / "new", "pieces")) == ["Ġdog", "."]
    PieceVectors(TABLE, (folder / "tokenizer.json").read_text("utf-8")).save(folder / "old")
    assert tokens_of(load_vectors(folder / "old", "pieces")) == ["dog", "."]


def test_of_a_sharded_model_one_shard_is_needed(folder):
    (folder / "model.safetensors").unlink()
    save_file({"wte.weight": TABLE.astype(ml_dtypes.bfloat16)}, folder / "second.safetensors")
    shards = {"wpe.weight": "first.safetensors", "wte.weight": "second.safetensors"}
    (folder / "model.safetensors.index.json").write_text(json.dumps({"weight_map": shards}))
    assert tokens_of(hub.hub_vectors(str(folder))) == ["Ġdog", "."]


@pytest.mark.parametrize(
    ("name", "damage", "cause"),
    [
        ("model.safetensors", lambda path: path.write_bytes(path.read_bytes()[:-9]), "is damaged"),
        ("model.safetensors", lambda path: path.unlink(), "in a pickle"),
        ("model.safetensors", lambda path: save_file({"a": TABLE[:2]}, path), "only 2 rows"),
        ("model.safetensors", lambda path: save_file({"a": TABLE * np.nan}, path), "not finite"),
        ("model.safetensors", lambda path: save_file({}, path), "has no token table"),
        ("tokenizer.json", lambda path: path.write_text("{"), "tokenizer.json: is damaged"),
        ("tokenizer.json", lambda path: path.unlink(), "has no tokenizer.json"),
    ],
)
def test_a_model_that_cannot_give_vectors_says_why(folder, name, damage, cause):
    damage(folder / name)
    with pytest.raises(InputError, match=cause):
        hub.hub_vectors(str(folder))


@pytest.fixture
def cache(tmp_path_factory, monkeypatch):
    """An empty cache, and no hub."""
    path = tmp_path_factory.mktemp("cache")
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_CACHE", str(path))
    monkeypatch.setattr(huggingface_hub.constants, "HF_HUB_OFFLINE", True)
    return path


def test_offline_a_folder_may_have_the_name_of_the_default_vectors(folder, cache, monkeypatch):
    monkeypatch.chdir(cache)
    shutil.copytree(folder, hub.MINILM)
    assert tokens_of(hub.hub_vectors(hub.MINILM)) == ["Ġdog", "."]
    with pytest.raises(InputError, match="not in the cache"):
        hub.hub_vectors(hub.MINILM, pinned=True)


def test_offline_the_cached_shard_is_enough(folder, cache):
    (folder / "model.safetensors").rename(folder / "one.safetensors")
    index = {"weight_map": {"wte.weight": "one.safetensors"}}
    (folder / "model.safetensors.index.json").write_text(json.dumps(index))
    put_in_cache(folder, cache, "me/big")
    assert tokens_of(hub.hub_vectors("me/big")) == ["Ġdog", "."]


@pytest.mark.parametrize(
    ("status", "code", "cause"),
    [
        (429, "", "too many requests"),
        (401, "GatedRepo", "gated"),
        (404, "RepoNotFound", "the name"),
    ],
)
def test_the_hubs_refusal_is_passed_on(cache, status, code, cause):
    with answering(cache, status, code), pytest.raises(InputError, match=cause):
        hub.hub_vectors("me/model")


def test_cached_vectors_load_when_the_hub_answers_with_a_page(folder, cache, monkeypatch):
    put_in_cache(folder, cache, "me/model")
    with answering(cache, 200) as asked:
        assert tokens_of(hub.hub_vectors("me/model")) == ["Ġdog", "."] and asked
        with pytest.raises(InputError, match="not in the cache"):
            hub.hub_vectors("me/other")
        asked.clear()
        pin = {path.name: file_sha256(path) for path in folder.iterdir()} | {"revision": "a" * 40}
        monkeypatch.setitem(hub._PINS, "me/model", pin)
        assert tokens_of(hub.hub_vectors("me/model")) == ["Ġdog", "."] and not asked
