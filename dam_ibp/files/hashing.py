"""What a file holds, in a form that a summary can record."""

import hashlib
from pathlib import Path


def file_sha256(path: str | Path) -> str:
    """As `sha256sum` prints it."""
    with Path(path).open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()
