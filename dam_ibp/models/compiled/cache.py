"""Where a kernel's machine code is kept between runs.

Numba's own cache runs damaged code, misses a change to a callee in another file, and is not read
from a folder that cannot be written to.
"""

import functools
import hashlib
import logging
import pickle
import re
import sys
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numba
from numba.core import caching, compiler, serialize

from dam_ibp.files import atomic
from dam_ibp.files.errors import InputError

_CHECKSUM_BYTES = hashlib.sha256().digest_size
_MODELS = Path(__file__).parents[1]
_IMPORT = re.compile(r"^from dam_ibp\.models\.(\S+) import (\([^)]*|.*)", re.MULTILINE)

_logger = logging.getLogger(__name__)


def sources_hash(path: Path) -> str:
    """Of a file, and of the models' files that it imports, directly or through others."""
    files, sources = [path], []
    for file in files:
        sources.append(file.read_bytes())
        for package, names in _IMPORT.findall(sources[-1].decode()):
            folder = _MODELS.joinpath(*package.split("."))
            named = [folder, *(folder / name for name in re.findall(r"\w+", names))]
            modules = (each.with_suffix(".py") for each in named)
            files += [each for each in modules if each not in files and each.is_file()]
    return hashlib.sha256(b"".join(sources)).hexdigest()[:12]


class CheckedCache(caching.NullCache):
    """One file for each signature, led by a checksum.

    Args:
        announce: is called before compiling, with what will become of the result.
    """

    def __init__(self, function: Callable, announce: Callable[[str], None]) -> None:
        self._function, self._announce = function, announce

    def load_overload(self, signature: tuple, context: Any) -> object:
        context.refresh()
        name = self._name(signature, context.codegen())
        for folder in self._folders():
            try:
                stored = (folder / name).read_bytes()
            except OSError:
                continue
            checksum, code = stored[:_CHECKSUM_BYTES], stored[_CHECKSUM_BYTES:]
            if checksum == hashlib.sha256(code).digest():
                return compiler.CompileResult._rebuild(context, *pickle.loads(code))
        self._announce(
            "Later runs will use the result."
            if self._writable
            else "Every run will, until NUMBA_CACHE_DIR names a folder that can keep it."
        )
        return None

    def save_overload(self, signature: tuple, result: Any) -> None:
        if not self._writable:
            return
        code, name = serialize.dumps(result._reduce()), self._name(signature, result.codegen)
        try:
            with atomic.replacing(self._writable / name) as scratch:
                scratch.write_bytes(hashlib.sha256(code).digest() + code)
        except (InputError, OSError) as error:
            _logger.info(f"{error} So the next run will compile again.")

    def _folders(self) -> Iterator[Path]:
        """Those that are read: each in turn, up to the first that can be written to."""
        for locator in self._locators:
            yield (folder := Path(locator.get_cache_path()))
            if folder == self._writable:
                return

    @functools.cached_property
    def _locators(self) -> list[Any]:
        """`$NUMBA_CACHE_DIR`, the folder of the bytecode, and the user's own cache."""
        kinds = [caching.InTreeCacheLocator, caching.UserWideCacheLocator]
        is_set = numba.config.CACHE_DIR  # type: ignore[attr-defined]
        given = [caching.UserProvidedCacheLocator] if is_set else []
        return [kind(self._function, self._function.__code__.co_filename) for kind in given + kinds]

    @functools.cached_property
    def _writable(self) -> Path | None:
        for locator in self._locators:
            try:
                locator.ensure_cache_path()
            except OSError:
                continue
            return Path(locator.get_cache_path())
        return None

    def _name(self, signature: tuple, codegen: Any) -> str:
        versions = numba.__version__, sys.implementation.cache_tag, codegen.magic_tuple()
        key = hashlib.sha256(repr((versions, tuple(signature))).encode()).hexdigest()[:16]
        return f"{self._function.__qualname__}.{key}.nbc"
