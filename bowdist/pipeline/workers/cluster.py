"""What stages ask of the workers that run their tasks."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence, Sized
from contextlib import ExitStack
from typing import Any, Self

from bowdist.pipeline.workers.needs import Needs
from bowdist.pipeline.workers.progress import Reporter

_PARTS_PER_MERGE = 4


class Cluster(ABC):
    """Leaving its context drops any unfinished tasks."""

    def __init__(self, reporter: Reporter) -> None:
        self.reporter = reporter
        self._resources = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._resources.close()

    @abstractmethod
    def require(self, needs: Needs) -> None: ...

    @abstractmethod
    def slots(self) -> int:
        """How many tasks can run at once. Workers may have left, and more may come."""

    @abstractmethod
    def submit_each(
        self, function: Callable[..., Any], firsts: Sequence[Any], *shared: Any
    ) -> list[Any]:
        """A future for each first argument. Other tasks can take futures, alone or in a list."""

    @abstractmethod
    def share(self, value: Any) -> Any:
        """A future of a value."""

    @abstractmethod
    def gather(self, futures: Any) -> Any:
        """The result of a future, or those of a list of them."""

    @abstractmethod
    def was_killed(self, future: Any) -> bool:
        """Whether a task that has been waited for is blamed for the death of its workers."""

    @abstractmethod
    def _as_completed(self, futures: Sequence[Any], spares_killed: bool) -> Iterator[Any]:
        """Raises a task's error at once."""

    def submit(self, function: Callable[..., Any], first: Any, *others: Any) -> Any:
        return self.submit_each(function, [first], *others)[0]

    def merge(self, function: Callable[[Sequence[Any]], Any], parts: Sequence[Any]) -> Any:
        """The future of reducing futures in a tree, whose shape depends only on their number."""
        while len(parts) > 1:
            starts = range(0, len(parts), _PARTS_PER_MERGE)
            parts = self.submit_each(function, [parts[at : at + _PARTS_PER_MERGE] for at in starts])
        return parts[0]

    def map[Result](
        self, function: Callable[..., Result], batches: Sequence[Sized], *shared: Any
    ) -> list[Result]:
        """Run a task for each batch of images, and return the results in order."""
        futures = self.submit_each(function, batches, *shared)
        self.wait(futures, [len(batch) for batch in batches], "images")
        return list(self.gather(futures)) if futures else []

    def wait(
        self, futures: Sequence[Any], sizes: Sequence[int], unit: str, spares_killed: bool = False
    ) -> None:
        """Count each future as so many units of progress, and raise a task's error at once."""
        if not futures:
            return
        self.reporter.expect(sum(sizes), unit)
        size_of = dict(zip(futures, sizes, strict=True))
        for future in self._as_completed(futures, spares_killed):
            self.reporter.advance(size_of[future])
