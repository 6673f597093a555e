"""Each stage's progress: a bar on a terminal, and plain lines elsewhere."""

import sys
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, field
from datetime import timedelta
from functools import partial
from typing import TYPE_CHECKING

from bowdist.runtime.processes import release_memory

if TYPE_CHECKING:
    from rich.progress import Progress

_SECONDS_BETWEEN_REPORTS = 5


@dataclass
class Stage:
    """How far one stage of a job has come."""

    name: str
    done: int = 0
    total: int = 0
    unit: str = ""
    seconds: float = 0
    finished: bool = False
    started: float = field(default_factory=time.monotonic)

    def describe(self) -> str:
        if not self.total:
            return f"{self.seconds:.1f} s"
        rate = self.done / max(self.seconds, 1e-9)
        if self.finished:
            return f"{self.done:,} {self.unit}, {rate:,.1f}/s, {self.seconds:.1f} s"
        left = timedelta(seconds=round((self.total - self.done) / rate)) if self.done else "?"
        return f"{self.done:,} of {self.total:,} {self.unit}, {rate:,.1f}/s, {left} left"


class Reporter:
    """Runs a job's stages and tells of their progress. A flow overrides `call` and `publish`."""

    def __init__(self, *, quiet: bool = False) -> None:
        self._quiet = quiet
        self.stages: dict[str, Stage] = {}
        self._listeners: list[Callable[[Stage], None]] = [self.publish]
        self._current = Stage("")
        self._last_report = 0.0
        self._bar: Progress | None = None

    def run[**Arguments, Result](
        self,
        name: str,
        work: Callable[Arguments, Result],
        *given: Arguments.args,
        **more: Arguments.kwargs,
    ) -> Result:
        """Run a function as the stage of this name."""
        with self.stage(name):
            result = self.call(name, partial(work, *given, **more))
        release_memory()
        return result

    def call[Result](self, name: str, work: Callable[[], Result]) -> Result:
        return work()

    def publish(self, stage: Stage) -> None:
        """Hear of a stage when it starts and ends, and every few seconds between."""

    @contextmanager
    def telling(self, listener: Callable[[Stage], None]) -> Iterator[None]:
        """Meanwhile, tell a listener all that `publish` hears."""
        self._listeners.append(listener)
        try:
            yield
        finally:
            self._listeners.remove(listener)

    @contextmanager
    def stage(self, name: str) -> Iterator[None]:
        stage = self._current = self.stages[name] = Stage(name)
        self._last_report = stage.started
        self._tell()
        with ExitStack() as stack:
            if sys.stderr.isatty() and not self._quiet:
                from rich.console import Console  # Slow to import.
                from rich.progress import BarColumn, Progress, TextColumn

                columns = TextColumn(f"{name:<12}"), BarColumn(), TextColumn("{task.description}")
                bar = Progress(*columns, console=Console(stderr=True), redirect_stdout=False)
                self._bar = stack.enter_context(bar)
                bar.add_task("", total=None)
            yield
            stage.total, stage.finished = stage.done, True
            self.advance(0)

    @contextmanager
    def aside(self, name: str) -> Iterator[None]:
        """Time some work that interrupts a stage apart from it."""
        aside = Stage(name, finished=True)
        yield
        aside.seconds = time.monotonic() - aside.started
        self._current.started += aside.seconds
        self.stages[name] = aside
        self.note(f"{name:<12} {aside.describe()}")

    def expect(self, count: int, unit: str) -> None:
        """Add to the work that the current stage has to do."""
        stage = self._current
        if unit != stage.unit:  # It has gone on to work of another kind.
            stage.done, stage.total, stage.unit = 0, 0, unit
        stage.total += count
        self.advance(0)

    def advance(self, count: int) -> None:
        stage, now = self._current, time.monotonic()
        stage.done += count
        stage.total = max(stage.total, stage.done)
        stage.seconds = now - stage.started
        if self._bar:
            done, total = (1, 1) if stage.finished else (stage.done, stage.total or None)
            task = self._bar.task_ids[0]
            self._bar.update(task, completed=done, total=total, description=stage.describe())
        if stage.finished or now - self._last_report > _SECONDS_BETWEEN_REPORTS:
            self._last_report = now
            self._tell()
            if not self._bar:
                self.note(f"{stage.name:<12} {stage.describe()}")

    def _tell(self) -> None:
        for listener in self._listeners:
            listener(self._current)

    def note(self, text: str) -> None:
        if not self._quiet:
            with suppress(OSError):  # A closed pipe or a full log must not fail the work.
                print(text, file=sys.stderr, flush=True)
