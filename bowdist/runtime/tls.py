"""Keeping one broken TLS connection of Dask's from breaking the others.

Python leaves a failed write's error in OpenSSL's queue, which all of a thread's connections share,
and each then reports it as its own (CPython issue 148594). So a worker that left would cut the
scheduler off from the driver and from the other workers.
"""

import ssl
from contextlib import suppress
from functools import cache


@cache
def isolate_connections() -> None:
    """From now on, empty the queue whenever this process closes a connection."""
    from tornado.iostream import SSLIOStream

    close, context = SSLIOStream.close_fd, ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)

    def close_and_forget(stream: SSLIOStream) -> None:
        close(stream)
        with suppress(ssl.SSLError):
            context.set_ciphers("")  # Python empties the queue as it refuses this.

    SSLIOStream.close_fd = close_and_forget  # type: ignore[assignment, method-assign]
