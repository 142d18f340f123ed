"""Counts the small tables that each encoding detector reads rightly.

    pip install cchardet chardetng-py charset-normalizer
    python benchmarks/encoding_detectors.py

The text is real: the translated messages and country names of a Debian system's programs, and
IMDB reviews from $DAM_IBP_DATA, half of them with the apostrophe that a word processor types.
"""

import collections
import contextlib
import gettext
import gzip
import os
import random
import re
from collections.abc import Callable, Iterator
from pathlib import Path

import cchardet
import chardet
import chardetng_py
import charset_normalizer

LANGUAGES = {
    "Western": [(language, "cp1252") for language in ("de", "fr", "es", "pt", "sv", "da", "nl")],
    "Central, Windows": [(language, "cp1250") for language in ("pl", "cs", "hu", "hr")],
    "Central, ISO": [(language, "iso8859-2") for language in ("pl", "cs", "hu", "hr")],
    "Cyrillic": [("ru", "cp1251"), ("ru", "koi8-r"), ("uk", "cp1251"), ("bg", "cp1251")],
    "East Asian": [
        *(("ja", encoding) for encoding in ("cp932", "euc-jp", "iso2022-jp")),
        *(("zh_CN", "gbk"), ("zh_TW", "big5"), ("ko", "cp949")),
    ],
}
# What takes an English table beyond ASCII.
MARKED = ["Muñoz", "Università", "São João", "£5", "don\u2019t", "Tromsø", "café", "naïve", "5 €"]
MARKED += ["“quoted”", "a \u2013 b", "Zoë", "20°C", "½ price", "it\u2019s fine", "wait…"]

WEB = chardet.EncodingEra.MODERN_WEB
ISO = WEB | chardet.EncodingEra.LEGACY_ISO
DETECTORS: dict[str, Callable[[bytes], str | None]] = {
    "chardet, modern encodings": lambda data: chardet.detect(data, encoding_era=WEB)["encoding"],
    "chardet, modern and ISO": lambda data: chardet.detect(data, encoding_era=ISO)["encoding"],
    "chardet, all encodings": lambda data: chardet.detect(data)["encoding"],
    "chardetng": lambda data: chardetng_py.detect(data, allow_utf8=True),
    "cchardet": lambda data: cchardet.detect(data)["encoding"],
    "charset-normalizer": lambda data: charset_normalizer.detect(data)["encoding"],
}


def phrases(language: str, encoding: str, *programs: str) -> list[str]:
    found = []
    for program in programs:
        catalog = gettext.translation(program, "/usr/share/locale", [language], fallback=True)
        for text in getattr(catalog, "_catalog", {}).values():
            is_prose = text.isprintable() and len(text) < 120 and not {"%", ","}.intersection(text)
            if is_prose and not text.isascii():
                with contextlib.suppress(UnicodeError):
                    found.append(text.encode(encoding).decode(encoding))
    return found


def tables() -> Iterator[tuple[str, str, str]]:
    """Yields a group, an encoding and a table: 2 or 20 sentences, or names among numbers."""
    draw = random.Random(0)

    def of_sentences(texts: list[str]) -> str:
        return "text,label\n" + "".join(f"{text},positive\n" for text in texts)

    def of_names(names: list[str]) -> str:
        rows = (f"{n},{draw.choice([*names, 'London'])},{draw.random():.2f}\n" for n in range(50))
        return "id,place,amount\n" + "".join(rows)

    for group, members in LANGUAGES.items():
        for language, encoding in members:
            sentences = phrases(language, encoding, "coreutils", "glib20", "gtk20", "apt")
            names = phrases(language, encoding, "iso_3166-1")
            for few, many in [(2, 2), (20, 10)] * 3:
                yield group, encoding, of_sentences(draw.sample(sentences, few))
                yield group, encoding, of_names(draw.sample(names, many))
    path = Path(os.environ["DAM_IBP_DATA"], "text", "imdb_test.tsv.gz")
    with gzip.open(path, "rt", encoding="utf-8") as file:
        # Their bytes 128 to 159 came from Windows-1252.
        reviews = file.read().encode("latin-1", "ignore").decode("cp1252", "ignore")
    sentences = re.split(r"\. |\t\w+\n", reviews)
    marked = [text for text in sentences if not text.isascii()]
    typed = [text.replace("'", "\u2019") for text in sentences if "'" in text]
    for pool in [marked, typed] * 50:
        rows = draw.sample(sentences, draw.choice([2, 20])) + draw.sample(pool, 1)
        yield "English reviews", "cp1252", of_sentences(rows)
    for word in MARKED:
        table = of_sentences(["A man walks down the street.", f"She said {word} to him."])
        yield "English", "cp1252", table
        for step in (2, 7, 60):
            rows = (f"{n},{word if n % step == 1 else 'London'},0.{n}7\n" for n in range(50))
            yield "English", "cp1252", "id,city,amount\n" + "".join(rows)
        yield "UTF-8", "utf-8", table
        yield "UTF-16", "utf-16", table


def main() -> None:
    cases = list(tables())
    print("tables", dict(collections.Counter(group for group, _, _ in cases)))
    for name, detect in DETECTORS.items():
        right = dict.fromkeys((group for group, _, _ in cases), 0)
        for group, encoding, table in cases:
            data = table.encode(encoding)
            with contextlib.suppress(UnicodeError, LookupError):
                right[group] += data.decode(detect(data) or "utf-8") == table
        print(name, right)


if __name__ == "__main__":
    main()
