"""TLS in front of a plain port on loopback, with a certificate from a private authority."""

import contextlib
import select
import socket
import socketserver
import ssl
import threading

import trustme

LOOPBACK = "127.0.0.1"


class _Relay(socketserver.BaseRequestHandler):
    def handle(self):
        with (
            contextlib.suppress(OSError),
            self.server.tls.wrap_socket(self.request, server_side=True) as client,
            socket.create_connection((LOOPBACK, self.server.plain_port)) as service,
        ):
            self.server.connections += 1
            other = {client: service, service: client}
            while ready := select.select(list(other), [], [], 120)[0]:
                # A TLS record is smaller than this, so nothing stays behind in the decoder.
                if not (data := ready[0].recv(65536)):
                    return
                other[ready[0]].sendall(data)


@contextlib.contextmanager
def in_front_of(plain_port, authority: trustme.CA):
    """Yields the server, which has its `url` and counts its `connections`."""
    with socketserver.ThreadingTCPServer((LOOPBACK, 0), _Relay) as server:
        server.daemon_threads = True
        server.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        authority.issue_cert(LOOPBACK).configure_cert(server.tls)
        server.plain_port, server.connections = plain_port, 0
        server.url = f"https://{LOOPBACK}:{server.server_address[1]}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield server
        finally:
            server.shutdown()
