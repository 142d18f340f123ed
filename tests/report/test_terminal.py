from dam_ibp.report.plain_text import plain
from dam_ibp.report.terminal import format_record


def test_a_witness_without_color(record):
    assert format_record(record(rise=0.5, id="p7"), "premise", color=False).splitlines() == [
        "id          p7",
        "premise     a big old dog runs",
        "hypothesis  it moves",
        "prediction  yes (probability 0.750, confidence 1.000)",
        "label       yes",
        "verdict     violated: deleting 2 tokens raises the confidence from 1.000 to 1.500",
        "witness     a [big old] dog runs",
    ]


def test_color_strikes_through_the_words_of_the_reduced_side(record):
    text = format_record(record(rise=1, hypothesis_tokens=list("wxyz")), "hypothesis", color=True)
    assert text.endswith("w \x1b[9;31mx y\x1b[0m z")


def test_a_tiny_rise_is_still_visible(record):
    assert "from 1.0000 to 1.0002" in format_record(record(rise=2e-4), "premise", color=False)


def test_what_is_absent_is_left_out(record):
    text = format_record(record(label=None, verdict=None, reason=None), "premise", color=False)
    assert [line.split()[0] for line in text.splitlines()] == [
        "premise",
        "hypothesis",
        "prediction",
    ]


def test_users_text_cannot_drive_the_terminal(record):
    text = "\x1b[2J\x9b\r\u202e"
    fields = dict.fromkeys(("id", "label", "prediction"), text)
    shown = format_record(record(rise=1, premise_tokens=[text] * 4, **fields), "premise", False)
    assert all(line.isprintable() for line in shown.split("\n"))
    assert plain(text) == r"\x1b[2J\x9b\r\u202e"
    assert plain("é 日本 👩\u200d💻") == "é 日本 👩\u200d💻"
