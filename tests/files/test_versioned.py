import pytest

from dam_ibp.files.errors import InputError
from dam_ibp.files.versioned import Format

MODEL = Format("model", 2)


def test_an_older_version_still_reads(tmp_path):
    Format("model", 1).write(tmp_path / "m.json", {"units": 3})
    assert MODEL.read(tmp_path / "m.json") == {"format": "model", "format_version": 1, "units": 3}


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        (b'{"format": "mo', "is damaged"),
        (b"\x80\x04", "is damaged"),
        pytest.param(b"[" * 100_000, "is damaged", id="deep"),
        (b"[]", "is not a model file"),
        (b'{"format": "other", "format_version": 1}', "is not a model file"),
        (b'{"format": "model", "format_version": true}', "its format version is True"),
        (b'{"format": "model", "format_version": 3}', "version 3, .* Upgrade"),
    ],
)
def test_what_cannot_be_trusted_is_refused(text, cause):
    with pytest.raises(InputError, match=f"m.json: .*{cause}"):
        MODEL.parse(text, "m.json")


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"m\.json: cannot be read"):
        MODEL.read(tmp_path / "m.json")
