import pytest
from absl import flags

from dam_ibp.cli import command, train_flags
from dam_ibp.files.errors import InputError
from tests import toy
from tests.cli import flag_reference


def parse(path, content):
    path.write_bytes(content)
    values = flags.FlagValues()
    for name in ("input", "steps", "premise"):
        flags.DEFINE_string(name, None, "", flag_values=values)
    assert not command.parse(values, [f"--flagfile={path}"])
    return values


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "# mine\r\n--input=my café.csv\r\n\r\n  --steps=3",
        "--input = my café.csv\n--steps=3  # it's quick",
        '--input="my café.csv" \\\n--steps 3',
        "--input=my café.csv # Ann's\n--steps=3",
        "--steps=3 --input 'my café.csv'",
    ],
)
def test_flagfiles_as_people_type_them(tmp_path, text, encoding):
    values = parse(tmp_path / "my.cfg", text.encode(encoding))
    assert (values.input, values.steps) == ("my café.csv", "3")


def test_a_sentence_is_taken_as_it_is_written(tmp_path):
    values = parse(tmp_path / "my.cfg", b'--premise="He is # 1 --really"\n--input=C:\\a#b.csv')
    assert (values.premise, values.input) == ('"He is # 1 --really"', "C:\\a#b.csv")
    with pytest.raises(InputError, match="line 1: has a quote that does not close"):
        parse(tmp_path / "my.cfg", b'--input "a')


def test_every_flagfile_of_the_package_is_valid():
    for path in (toy.ROOT / "flags").rglob("*.cfg"):
        train_flags.define_teaching(values := train_flags.define())
        assert not command.parse(values, [f"--flagfile={path}"])
        train_flags.read(values)


def test_the_reference_is_what_the_flags_say():
    written = flag_reference.PAGE.read_text("utf-8")
    assert written == flag_reference.page(), "Run: python -m tests.cli.flag_reference"
    train_flags.define_teaching(values := train_flags.define())
    assert all(f"| `--{name}` |" in written for name in values)
