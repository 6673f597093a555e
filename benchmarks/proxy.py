"""A proxy on loopback that counts the requests to an S3 server without TLS, and may delay each."""

import re
import socket
import socketserver
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

_REQUEST = re.compile(rb"(GET|HEAD|PUT|POST|DELETE) \S+ HTTP/1\.1\r\n")


@contextmanager
def counting(endpoint: str, delay: float = 0) -> Iterator[tuple[str, list[bytes]]]:
    """Give the proxy's URL, and a list that gains the first line of each request."""
    server, requests = urlsplit(endpoint), list[bytes]()

    def pass_on(source: socket.socket, sink: socket.socket) -> None:
        with suppress(OSError):
            while data := source.recv(2**20):
                if found := _REQUEST.match(data):
                    requests.append(found[0])
                    time.sleep(delay)
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)

    class Handler(socketserver.BaseRequestHandler):
        def handle(self) -> None:
            with socket.create_connection((server.hostname, server.port or 80)) as far:
                for it in (far, self.request):
                    it.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                threading.Thread(target=pass_on, args=(self.request, far), daemon=True).start()
                pass_on(far, self.request)

    class Proxy(socketserver.ThreadingTCPServer):
        daemon_threads, request_queue_size = True, 128

    with Proxy(("127.0.0.1", 0), Handler) as proxy:
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{proxy.server_address[1]}", requests
        finally:
            proxy.shutdown()
