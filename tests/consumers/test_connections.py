"""Connections that send nothing, or too little, cannot crowd out commits and clients."""

import socket
from contextlib import ExitStack, closing, suppress
from http.client import HTTPConnection

import pytest
from aiohttp import web

from calling import Client, now
from support import COMMAND, event
from tagreplay_consumers.web import connections
from tagreplay_consumers.web.server import Server

HEAD = b"POST / HTTP/1.1\r\nHost: x\r\nContent-Length: 9\r\n\r\n"


@pytest.fixture
def connect():
    """Connect to a small server, which starts with the first call."""

    async def echo(request):
        return web.Response(body=await request.read())

    def connect():
        if not servers:
            app = web.Application()
            app.router.add_post("/", echo)
            servers.append(stack.enter_context(closing(Server(app, "127.0.0.1", 0))))
        client = HTTPConnection("127.0.0.1", servers[0].port, timeout=30)
        stack.enter_context(closing(client)).connect()
        return client

    servers = []
    with ExitStack() as stack:
        yield connect


def answers(client):
    client.request("POST", "/", b"hello")
    return client.getresponse().read() == b"hello"


def is_cut(client):
    with suppress(ConnectionResetError):
        assert client.sock.recv(1) == b""
    return True


def test_silent_connections_give_way_to_one_that_is_in_use(connect, monkeypatch):
    monkeypatch.setattr(connections, "MAX_CONNECTIONS", 8)
    assert answers(kept := connect())
    flood = [connect() for _ in range(40)]
    assert all(map(is_cut, flood[:33]))
    assert answers(kept)
    assert answers(connect())


def test_used_connections_give_way_to_one_that_has_just_come(connect, monkeypatch):
    monkeypatch.setattr(connections, "MAX_CONNECTIONS", 8)
    new = connect()
    flood = [client for _ in range(40) if answers(client := connect())]
    assert all(map(is_cut, flood[:33]))
    assert answers(new)


@pytest.mark.parametrize("sent", [b"", HEAD[:20], HEAD + b"half"])
def test_a_stalled_connection_is_cut(connect, monkeypatch, sent):
    monkeypatch.setattr(connections, "IDLE_SECONDS", 0.2)
    (client := connect()).sock.sendall(sent)
    assert is_cut(client)


def test_a_server_with_few_descriptors_still_commits(start, tmp_path):
    limited = ["sh", "-c", 'ulimit -n 128; exec "$@"', "sh", *COMMAND]
    site = Client(
        start("serve", "--port=0", "--recommenders=bll", "--state", tmp_path, program=limited)
    )
    address = "127.0.0.1", int(site.url.rpartition(":")[2])
    with ExitStack() as stack:
        for _ in range(200):
            stack.enter_context(socket.create_connection(address, 30))
        site.events(now("ann", "r", "web"), event("erase", None, "bob"))
        assert site.tags("ann") == ["web"]
