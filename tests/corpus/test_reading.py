import threading
from types import SimpleNamespace

import pytest

from bowdist.corpus import reading
from bowdist.corpus.inspection import find_images


@pytest.mark.parametrize(("seconds", "here"), [(0, 72), (0.002, 1)])
def test_files_are_asked_for_ahead_once_one_has_been_slow(synthetic, monkeypatch, seconds, here):
    threads, read, clock = [], reading.read_bytes, iter(range(10**6))

    def noting(address):
        threads.append(threading.current_thread())
        return read(address)

    files = list(find_images([str(synthetic)]))
    monkeypatch.setattr(reading, "read_bytes", noting)
    monkeypatch.setattr(reading, "time", SimpleNamespace(monotonic=lambda: seconds * next(clock)))
    with reading.fetching(files) as fetch:
        assert [fetch(it) for it in files] == [read(it.address) for it in files]
    assert (len(threads), threads.count(threading.current_thread())) == (72, here)
