import asyncio

import pytest
from distributed import Security
from distributed.comm import CommClosedError, connect, listen

from bowdist.runtime.tls import isolate_connections


def test_a_write_to_a_peer_that_left_breaks_no_other_connection():
    async def converse():
        keys, peers = Security.temporary(), asyncio.Queue()
        async with listen("tls://127.0.0.1:0", peers.put, **keys.get_listen_args("worker")) as it:
            options = keys.get_connection_args("client")
            doomed, leaving = await connect(it.contact_address, **options), await peers.get()
            healthy, staying = await connect(it.contact_address, **options), await peers.get()
            leaving.abort()
            for _ in range(3):  # The first is sent, and the peer's refusal fails the next.
                if not doomed.stream.closed():
                    doomed.stream.write(b"anyone there?")
            with pytest.raises(CommClosedError):
                await doomed.read()
            heard, _ = await asyncio.gather(healthy.read(), staying.write("still here"))
            for comm in (doomed, healthy, staying):
                comm.abort()
            return heard

    isolate_connections()
    assert asyncio.run(converse()) == "still here"
