import gzip
import hashlib
import shutil
import urllib.error
import urllib.request
import zipfile

import pytest
import tensorflow_datasets as tfds

from dam_ibp.data.corpora import Corpus
from dam_ibp.data.example_file import ExampleFormat
from dam_ibp.data.labels import NLI_LABELS
from dam_ibp.files.errors import InputError
from dam_ibp.training.config import DataConfig
from dam_ibp.training.data import read_data

ROWS = [(f"Man {n} isn't here.", f'"He is {n}.', NLI_LABELS[n % 3]) for n in range(12)]
ARCHIVES = {
    "snli": ("snli_1.0", ["train", "dev", "test"]),
    "multi_nli": ("multinli_1.0", ["train", "dev_matched", "dev_mismatched"]),
}


@pytest.fixture(autouse=True)
def no_network(monkeypatch):
    def refuse(*args, **options):
        raise urllib.error.URLError("Name or service not known")

    monkeypatch.setattr(urllib.request, "urlopen", refuse)
    monkeypatch.setattr(tfds.core.utils.gcs_utils, "_is_gcs_disabled", True)
    monkeypatch.setattr("requests.Session.request", refuse)


def write_archive(name, rows, data_dir, monkeypatch):
    """Leaves a small copy of the official zip where the real builder will accept it."""
    stem, splits = ARCHIVES[name]
    text = "gold_label\ta\tb\tc\td\tsentence1\tsentence2\n"
    text += "".join(f"{label}\t\t\t\t\t{first}\t{second}\n" for first, second, label in rows)
    path = data_dir / "downloads" / "manual" / f"{stem}.zip"
    path.parent.mkdir(parents=True)
    with zipfile.ZipFile(path, "w") as archive:
        for split in splits:
            archive.writestr(f"{stem}/{stem}_{split}.txt", text)
    info = tfds.download.checksums.UrlInfo(
        size=tfds.core.utils.Size(path.stat().st_size),
        checksum=hashlib.sha256(path.read_bytes()).hexdigest(),
        filename=path.name,
    )
    builder = tfds.builder_cls(name)
    monkeypatch.setattr(builder, "url_infos", dict.fromkeys(builder.url_infos, info))


def write_file(path, rows):
    text = "".join("\t".join(row) + "\n" for row in [("premise", "hypothesis", "label"), *rows])
    path.write_bytes(gzip.compress(text.encode()) if path.suffix == ".gz" else text.encode())


def test_snli_comes_from_the_real_builder(tmp_path, monkeypatch, capsys):
    write_archive("snli", [*ROWS, ("a", "b", "-"), ("a", " ", "neutral")], tmp_path, monkeypatch)
    corpus = Corpus("snli", "validation", tmp_path)
    assert {(*pair.texts, pair.label) for pair in corpus} == {*ROWS, ("a", "b", None)}
    assert (corpus.unlabelled, corpus.skipped) == (1, 1)
    assert corpus.fingerprint() == Corpus("snli", "validation", tmp_path).fingerprint()
    assert not capsys.readouterr().out


def test_mnli_is_divided_alike_from_the_builder_and_from_files(tmp_path, monkeypatch):
    write_archive("multi_nli", ROWS, tmp_path / "tfds", monkeypatch)
    respaced = [(first.replace("n't", " n't").upper(), *rest) for first, *rest in ROWS[::-1]]
    write_file(tmp_path / "mnli_validation_matched.tsv", respaced)

    def hypotheses(split, data_dir):
        return {pair.texts[1] for pair in Corpus("multi_nli", split, data_dir)}

    validation, test = hypotheses("validation", tmp_path), hypotheses("test", tmp_path)
    assert len(validation) == len(test) == len(validation | test) // 2 == 6
    assert validation == hypotheses("validation", tmp_path / "tfds")
    fingerprints = {Corpus("multi_nli", s, tmp_path).fingerprint() for s in ("validation", "test")}
    assert len(fingerprints) == 2


@pytest.mark.parametrize("name", ARCHIVES)
def test_the_builders_rows_come_in_the_order_of_the_file(name, tmp_path, monkeypatch):
    write_archive(name, [*ROWS[:3], ("a", "b", "-"), *ROWS[3:]], tmp_path, monkeypatch)
    split = "test" if name == "snli" else "validation_mismatched"

    def rows(**options):
        corpus = Corpus(name, split, tmp_path, **options)
        return corpus.in_file_order, [(*pair.texts, pair.label) for pair in corpus if pair.label]

    assert rows() == (True, ROWS) and rows(any_order=True)[1] != ROWS
    shutil.rmtree(tmp_path / "downloads")
    assert rows()[0] == (name == "snli")


@pytest.mark.parametrize("layout", ["tfrecord", "array_record"])
def test_a_prepared_corpus_is_read_whole_or_called_damaged(layout, tmp_path, monkeypatch):
    write_archive("snli", ROWS, tmp_path, monkeypatch)
    config = tfds.download.DownloadConfig(tmp_path / "x", tmp_path / "downloads" / "manual")
    builder = tfds.builder("snli", data_dir=tmp_path, file_format=layout)
    builder.download_and_prepare(download_config=config.replace(try_download_gcs=False))
    assert [(*pair.texts, pair.label) for pair in Corpus("snli", "test", tmp_path)] == ROWS
    for split, name in (("train", "snli-train.*"), ("validation", "dataset_info.json")):
        [path] = tmp_path.glob(f"snli/*/{name}")
        path.write_bytes(path.read_bytes()[:200])
        with pytest.raises(InputError, match=r"damaged.*Delete it"):
            Corpus("snli", split, tmp_path)


def test_a_corpus_to_train_on_follows_labels_and_renames(tmp_path):
    for split in ("train", "validation"):
        write_file(tmp_path / f"snli_{split}.tsv", ROWS)
    write_file(numbered := tmp_path / "mine.tsv", [("a", "b", "0"), ("c", "d", "2")])

    def read(validation_file=None, **format):
        return read_data(
            DataConfig("snli", tmp_path, None, validation_file, ExampleFormat(**format))
        )

    turned = read(numbered, labels=NLI_LABELS[::-1])
    assert turned.labels == NLI_LABELS[::-1]
    assert [pair.label for pair in turned.validation] == ["contradiction", "entailment"]
    merged = read(rename_labels="neutral:other,contradiction:other")
    assert merged.labels == ("entailment", "other")
    for part in (merged.train, merged.validation):
        assert [pair.label for pair in part] == ["entailment", "other", "other"] * 4
    with pytest.raises(InputError, match='snli/train: label "neutral" is not one of'):
        read(labels=("entailment", "contradiction"))


def test_a_plain_file_needs_no_download_and_its_bad_rows_are_counted(tmp_path):
    write_file(tmp_path / "snli_test_hard.tsv.gz", [*ROWS, ("word " * 2000, "b", "neutral")])
    corpus = Corpus("snli", "test_hard", tmp_path)
    assert [(*pair.texts, pair.label) for pair in corpus] == ROWS
    assert corpus.skipped == len(corpus.skipped_examples) == 1


def test_a_corpus_takes_the_names_of_the_model_that_it_judges(tmp_path):
    write_file(tmp_path / "snli_test.tsv", [("", "b", "neutral"), *ROWS])
    corpus = Corpus("snli", "test", tmp_path)
    before = corpus.fingerprint()
    corpus.relabel(["CONTRADICTION", "NEUTRAL", "ENTAILMENT"])
    assert next(iter(corpus)).label == "ENTAILMENT" and len(corpus.skipped_examples) == 1
    with pytest.raises(InputError, match=r"not those of snli/test: no, yes. .*--rename_labels"):
        corpus.relabel(["no", "yes"])
    corpus.relabel(["no", "yes"], "entailment:yes,neutral:-,contradiction:no")
    assert [pair.label for pair in corpus] == ["yes", None, "no"] * 4
    assert corpus.fingerprint() != before


@pytest.mark.parametrize(
    ("name", "split", "cause"),
    [
        ("sick", "test", "not one of snli, multi_nli"),
        ("snli", "dev", "It has train, validation, test, test_hard"),
        ("snli", "test_hard", "snli_test_hard.tsv"),
        ("snli", "train", r"could not be downloaded \(Name or service not known\).*--data_dir"),
    ],
)
def test_what_cannot_be_had_says_why(tmp_path, name, split, cause):
    with pytest.raises(InputError, match=cause):
        Corpus(name, split, tmp_path)


def test_the_real_matched_set_gives_2000_validation_pairs(real_data):
    rows = [pair.row for pair in Corpus("multi_nli", "validation", real_data / "nli")]
    assert rows == list(range(2000))
