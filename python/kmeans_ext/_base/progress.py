"""Tell a caller, or a person who is watching, how a fit is going."""

import sys
import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any, NamedTuple

from .extras import needs_extra

# Shorter fits end before a bar would be of use.
BAR_DELAY = 2.0


class Step(NamedTuple):
    """One step of a fit, as a `progress` callable receives it.

    Examples
    --------
    >>> steps = []
    >>> model = km.cluster([[0, 0], [0, 1], [9, 9]], 2, progress=steps.append)
    >>> steps[0]
    Step(phase='seeding', done=0, total=None)
    """

    phase: str
    """One of "finding K", "seeding", "searching" and "iterating"."""
    done: int
    total: int | None
    """The most steps that this phase can take, if that is known."""


Progress = bool | Callable[[Step], object] | None


class Reporter:
    """Passes steps on to the `progress` argument of one call."""

    def __init__(self, progress: Progress = False) -> None:
        if not (progress is None or isinstance(progress, bool) or callable(progress)):
            raise TypeError(f"progress must be None, True, False or a callable, not {progress!r}")
        self._progress = progress
        self._due = time.monotonic() + BAR_DELAY
        self._bar: Any = None
        self._step: tuple[str, int, int | None] = "seeding", 0, None
        if progress is True:
            self._open_bar()

    def report(self, phase: str, done: int, total: int | None = None) -> None:
        if self._progress is False:
            return
        self._step = phase, done, total
        if callable(self._progress):
            self._progress(Step(phase, done, total))
        self.pulse()

    def pulse(self) -> None:
        """Show that a long step is still running."""
        if self._progress is None and self._bar is None and time.monotonic() > self._due:
            self._due = float("inf")
            if _is_watched():
                with suppress(ImportError):
                    self._open_bar()
        if self._bar is not None:
            phase, done, self._bar.total = self._step
            self._bar.set_description_str(phase, refresh=False)
            self._bar.update(done - self._bar.n)

    def _open_bar(self) -> None:
        with needs_extra("progress", "a progress bar"):
            from tqdm import tqdm
        self._bar = tqdm(unit=" steps", leave=False, miniters=0)

    def close(self) -> None:
        if self._bar is not None:
            self._bar.close()


def _is_watched() -> bool:
    """Whether standard error is a terminal or a notebook."""
    # Loggers stand in for the stream with objects that only write, and it may be closed.
    with suppress(AttributeError, ValueError, OSError):
        return type(sys.stderr).__module__.startswith("ipykernel") or sys.stderr.isatty()
    return False


SILENT = Reporter()
