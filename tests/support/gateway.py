"""TLS and SASL in front of a test broker, which has neither."""

import socket
import socketserver
import ssl
import struct
import threading
from contextlib import suppress

import scramp

from relay import framed, receive

_API_VERSIONS, _HANDSHAKE, _AUTHENTICATE = 18, 17, 36
_REFUSED = 58


class Gateway(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, certificate, password):
        super().__init__(("127.0.0.1", 0), _Connection)
        self.port, self.password, self.broker_port = self.server_address[1], password, None
        self.context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
        certificate.configure_cert(self.context)
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()


class _Connection(socketserver.BaseRequestHandler):
    def handle(self):
        self.logged_in = False
        with suppress(OSError, EOFError):
            client = self.server.context.wrap_socket(self.request, server_side=True)
            broker = socket.create_connection(("127.0.0.1", self.server.broker_port))
            requests, responses = client.makefile("rb"), broker.makefile("rb")
            while True:
                request = receive(requests)
                api, version, number, name_size = struct.unpack_from("!hh4sh", request)
                body = request[10 + max(name_size, 0) :]
                if api == _HANDSHAKE:
                    self.mechanism, self.scram = body[2:].decode(), None
                    response = number + struct.pack("!hi", 0, 1) + body
                elif api == _AUTHENTICATE:
                    response = number + self.authenticate(version, body)
                elif self.logged_in or api == _API_VERSIONS:
                    broker.sendall(framed(request))
                    response = receive(responses)
                else:
                    return
                client.sendall(framed(response))

    def authenticate(self, version, body):
        # From version 2, lengths are variable-size integers and messages end in tagged fields.
        compact = version >= 2
        message = body[2 + (body[1] > 127) : -1] if compact else body[4:]
        try:
            error, answer = 0, self.step(message.decode()).encode()
        except (ValueError, scramp.ScramException):
            error, answer = _REFUSED, b""
        if not compact:
            return struct.pack("!hh", error, -1) + framed(answer) + bytes(8 * version)
        size = len(answer) + 1
        length = bytes([size] if size < 128 else [size & 127 | 128, size >> 7])
        return struct.pack("!xhx", error) + length + answer + bytes(9)

    def step(self, message):
        if self.mechanism == "PLAIN":
            if message.split("\0")[1:] != ["user", self.server.password]:
                raise ValueError
            self.logged_in = True
            return ""
        if self.scram is None:
            mechanism = scramp.ScramMechanism(self.mechanism)
            stored = mechanism.make_auth_info(self.server.password, iteration_count=4096)
            self.scram = mechanism.make_server(lambda user: stored)
            self.scram.set_client_first(message)
            return self.scram.get_server_first()
        self.scram.set_client_final(message)
        self.logged_in = True
        return self.scram.get_server_final()
