"""What stages ask of the workers that run their tasks."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from contextlib import ExitStack
from itertools import chain, islice
from typing import Any, Self

from bowdist.errors import KilledWorkerError
from bowdist.runtime.needs import Needs
from bowdist.runtime.progress import Reporter

_PARTS_PER_MERGE = 4
_AHEAD_PER_SLOT = 4  # tasks that are submitted before their results are taken


class Cluster(ABC):
    """Workers, and the reporter of their progress. Leaving its context drops unfinished tasks."""

    def __init__(self, reporter: Reporter) -> None:
        self.reporter = reporter
        self._resources = ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self._resources.close()

    @abstractmethod
    def require(self, needs: Needs) -> None:
        """Check the workers for these needs before the next task."""

    @abstractmethod
    def slots(self) -> int:
        """Count the tasks that can run at once. Workers may have left, and more may come."""

    @abstractmethod
    def submit_each(
        self, function: Callable[..., Any], firsts: Sequence[Any], *shared: Any
    ) -> list[Any]:
        """Start a task for each first argument. Tasks can take futures, alone or in a list."""

    @abstractmethod
    def share(self, value: Any) -> Any:
        """Send a value once, and return its future."""

    @abstractmethod
    def gather(self, futures: Any) -> Any:
        """Wait for the result of a future, or for those of a list of them."""

    @property
    def _distance(self) -> int:
        """How many times as long it takes to reach the workers as if they were running."""
        return 1

    def submit(self, function: Callable[..., Any], first: Any, *others: Any) -> Any:
        return self.submit_each(function, [first], *others)[0]

    def reduce(self, combine: Callable[[Sequence[Any]], Any], parts: Sequence[Any]) -> Any:
        """Combine futures in a tree, whose shape depends only on their number, into one future."""
        while len(parts) > 1:
            starts = range(0, len(parts), _PARTS_PER_MERGE)
            parts = self.submit_each(combine, [parts[at : at + _PARTS_PER_MERGE] for at in starts])
        return parts[0]

    def map[Partition: Sized, Result](
        self,
        function: Callable[..., Result],
        partitions: Iterable[Partition],
        *shared: Any,
        rescue: Callable[[Partition], Result] | None = None,
        ahead: int = 32,
    ) -> Iterator[Result]:
        """Yield each partition's result in order, counting its length as progress.

        Only `ahead` partitions are held at a time, or a few for each worker. One whose task killed
        its workers goes to `rescue`, once no other task is running.
        """
        waiting, running = iter(partitions), deque[tuple[Partition, Any]]()

        def outcome(partition: Partition, future: Any) -> tuple[Partition, Any]:
            try:
                return partition, self.gather(future)
            except KilledWorkerError as error:
                if rescue is None:
                    raise
                return partition, error

        while True:
            if len(running) <= ahead // 2 and (more := list(islice(waiting, ahead // 2 + 1))):
                running.extend(zip(more, self.submit_each(function, more, *shared), strict=True))
                ahead = max(ahead, _AHEAD_PER_SLOT * self.slots())
            if not running:
                return
            done = [outcome(*running.popleft())]
            if isinstance(done[0][1], KilledWorkerError):
                done += [outcome(*running.popleft()) for _ in range(len(running))]
            for partition, result in done:
                is_killed = isinstance(result, KilledWorkerError)
                yield rescue(partition) if rescue and is_killed else result
                self.reporter.advance(len(partition))

    def map_light[Partition: Sized, Result](
        self, function: Callable[[Partition], Result], partitions: Iterable[Partition], most: int
    ) -> Iterator[Result]:
        """As `map`, but do the first `most` items here, sooner than workers could be reached.

        Of a list that has more, none is done here.
        """
        waiting, most = iter(partitions), most * self._distance
        if isinstance(partitions, list) and sum(map(len, partitions)) > most:
            most = 0
        for partition in waiting:
            if (most := most - len(partition)) < 0:
                self.reporter.expect(0, "files")
                yield from self.map(function, chain([partition], waiting), ahead=2)
            else:
                yield function(partition)
