"""TLS, SASL and brokers that are not there."""

import os
from contextlib import closing

import pytest
import trustme

from brokers import Server, Topics
from gateway import Gateway
from support import finish, free_port, post, run, run_json, write_events

PASSWORD = "k3ep-th1s-qu1et"


@pytest.fixture(scope="module")
def secured(tmp_path_factory):
    folder, authority = tmp_path_factory.mktemp("secured"), trustme.CA()
    authority.cert_pem.write_to_path(folder / "ca.pem")
    gateway = Gateway(authority.issue_cert("127.0.0.1"), PASSWORD)
    with gateway, closing(Server("tansu", folder, gateway.port)) as server:
        gateway.broker_port = server.port
        yield gateway.port, folder / "ca.pem"
        gateway.shutdown()


def login(mechanism, password=PASSWORD):
    names = {"MECHANISM": mechanism, "USER": "user", "PASSWORD": password}
    return {**os.environ, **{f"TAGREPLAY_SASL_{name}": value for name, value in names.items()}}


@pytest.mark.parametrize("mechanism", ["PLAIN", "SCRAM-SHA-512"])
def test_one_set_of_settings_serves_both_clients(tmp_path, secured, mechanism):
    options = *Topics(f"127.0.0.1:{secured[0]}").options, "--tls-ca", secured[1], "--verbose"
    path, env = write_events(tmp_path / "in", [post(1, "a", "r", "x")]), login(mechanism)
    logs = run("produce", path, *options, env=env).stderr
    logs += run("worker", "--until-end", *options, env=env).stderr
    assert run_json("monitor", "--until-end", *options, env=env)["posts"] == 1
    assert "INFO" in logs
    assert PASSWORD not in logs


def test_refusals_name_their_cause(secured, start):
    port, trust = secured[0], ("--tls-ca", secured[1])
    cases = [
        (f"127.0.0.1:{port}", trust, "wr0ng-passw0rd", "SaslAuthenticationFailed"),
        (f"127.0.0.1:{port}", (), PASSWORD, "certificate verify failed"),
        (f"localhost:{port}", trust, PASSWORD, "not valid for 'localhost'"),
        (f"127.0.0.1:{free_port()}", trust, PASSWORD, "refused"),
    ]
    started = [
        start("worker", "--broker", address, *options, env=login("PLAIN", password))
        for address, options, password, _ in cases
    ]
    for process, (address, _, password, cause) in zip(started, cases, strict=True):
        message = finish(process, status=1)
        assert f"cannot connect to broker {address}" in message
        assert cause.lower() in message.lower()
        assert password not in message
