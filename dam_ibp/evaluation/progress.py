"""Shows how far a long run has come, and says early if it will be long."""

import logging
import sys
import time
from collections.abc import Iterable, Iterator
from typing import Any

import tqdm

from dam_ibp.data.examples import Example
from dam_ibp.verify.options import Options

_LONG_SECONDS = 60
# Less work than this is too little to time.
_TIMED_SECONDS = 2

_logger = logging.getLogger(__name__)


def is_watched() -> bool:
    """Whether standard error is a terminal or a notebook."""
    return sys.stderr.isatty() or "ipykernel" in sys.modules


def bar(total: int, unit: str, done: int = 0, **style: Any) -> tqdm.tqdm:
    """Appears after a second, in a terminal or a notebook."""
    hidden = {} if is_watched() else {"disable": True}  # else TQDM_DISABLE decides
    style = {"leave": False, "delay": 1} | style | hidden
    return tqdm.tqdm(total=total, initial=done, unit=unit, **style)


class Forecast:
    """Times the first examples, and warns once if all of them will take over a minute.

    With `in_rounds`, the searches of several examples run together and end at different times, so
    their pace is known only when none is under way. Without it, the first results are not timed,
    as they wait for a compiler or for workers to start.
    """

    def __init__(self, total: int, options: Options, in_rounds: bool) -> None:
        self._total, self._options, self._in_rounds = total, options, in_rounds
        self._begun = self._finished = self._untimed = 0
        self._since = time.monotonic()
        self._has_warned = False

    def watched(self, examples: Iterable[Example]) -> Iterator[Example]:
        for example in examples:
            self._begun += 1
            yield example

    def add(self, finished: int) -> None:
        is_first, self._finished = not self._finished, self._finished + finished
        if is_first and not self._in_rounds:
            self._since, self._untimed = time.monotonic(), finished
        seconds, timed = time.monotonic() - self._since, self._finished - self._untimed
        is_known = timed and not (self._in_rounds and self._begun > self._finished)
        if self._has_warned or not is_known or seconds < _TIMED_SECONDS:
            return
        pace = seconds / timed
        if self._finished < self._total and pace * self._total > _LONG_SECONDS:
            self._has_warned = True
            _logger.warning(
                f"at this pace, the audit will take about {_duration(pace * self._total)}. To "
                f"shorten it: {', or '.join(self._shortcuts(pace))}."
            )

    def _shortcuts(self, pace: float) -> Iterator[str]:
        options = self._options
        yield f"--limit={max(int(float(f'{0.8 * _LONG_SECONDS / pace:.1g}')), 1)}"
        if options.edit == "delete" and options.max_deletions != 1 and options.verifier != "none":
            yield "--max_deletions=1"
        if options.max_edits not in (None, 1):
            yield "--max_edits=1"
        yield from (f"no --{name}" for name in ("explain", "shortest") if getattr(options, name))
        is_small = options.max_deletions == 1 or options.edit == "truncate"
        if options.budget and options.scores and not is_small:
            yield f"a --budget below {options.budget}"


def _duration(seconds: float) -> str:
    """
    >>> _duration(75), _duration(600), _duration(9000)
    ('75 seconds', '10 minutes', '2.5 hours')
    """
    if seconds < 120:
        return f"{seconds:.0f} seconds"
    return f"{seconds / 60:.0f} minutes" if seconds < 7200 else f"{seconds / 3600:,.1f} hours"
