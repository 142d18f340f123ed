"""JSON records that say which format they are in, and which version of it."""

import json
from pathlib import Path
from typing import Any, NamedTuple

from dam_ibp.files.atomic import write_json
from dam_ibp.files.errors import error_at


class Format(NamedTuple):
    """A stored format, and the newest version of it that this release knows."""

    name: str
    version: int

    def stamp(self, record: dict[str, Any]) -> dict[str, Any]:
        return {"format": self.name, "format_version": self.version, **record}

    def parse(self, text: str | bytes, source: str | Path) -> dict[str, Any]:
        try:
            record = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise error_at(source, None, f"is damaged: it is not JSON ({error}).") from error
        if not isinstance(record, dict) or record.get("format") != self.name:
            raise error_at(source, None, f"is not a {self.name} file.")
        version = record.get("format_version")
        if type(version) is not int or version < 1:
            raise error_at(source, None, f"is damaged: its format version is {version!r}.")
        if version > self.version:
            cause = f"has format version {version}, and this release reads up to {self.version}."
            raise error_at(source, None, f"{cause} Upgrade dam-ibp.")
        return record

    def write(self, path: str | Path, record: dict[str, Any]) -> None:
        write_json(path, self.stamp(record))

    def read(self, path: str | Path) -> dict[str, Any]:
        try:
            text = Path(path).read_bytes()
        except OSError as error:
            raise error_at(path, None, f"cannot be read: {error.strerror}.") from error
        return self.parse(text, path)
