"""Who may call the daemon: the socket's permissions, the token and TLS."""

import os
import shutil
import socket
import stat
import subprocess

import pytest
from harness import PATIENCE, Cli
from raw_grpc import Connection, local

TCP = ("--listen", "127.0.0.1:0")
TOKEN = "a-token-that-the-operator-chose"


def generated(daemon):
    return {
        "ca": None if "--plaintext" in daemon.args else daemon.data_dir / "tls/ca.pem",
        "token": (daemon.data_dir / "token").read_text().strip(),
    }


def code(daemon, **credentials):
    return Connection(daemon.address, **credentials).status()[0]


def test_without_listen_there_are_no_credentials(daemon):
    assert not (daemon.data_dir / "token").exists()
    assert not (daemon.data_dir / "tls").exists()
    assert local(daemon).status()[0] == "OK"


def test_only_the_owner_can_use_any_file_whatever_the_umask(new_daemon, tmp_path):
    shared = tmp_path / "shared"
    shared.mkdir(mode=0o755)
    umask = os.umask(0)
    try:
        daemon = new_daemon(*TCP, data_dir=shared).start()
    finally:
        os.umask(umask)
    daemon.spool("run", "default", "echo", "private")
    modes = {path.name: stat.S_IMODE(path.stat().st_mode) for path in shared.rglob("*")}
    assert {"spool.sock", "token", "ca-key.pem", "journal.db"} <= modes.keys()
    assert {name: oct(mode) for name, mode in modes.items() if mode & 0o077} == {}


@pytest.mark.parametrize("transport", [(), ("--plaintext",)], ids=["tls", "plaintext"])
def test_every_method_but_health_needs_the_token(new_daemon, transport):
    daemon = new_daemon(*TCP, *transport, "--log-level", "debug").start()
    credentials = generated(daemon)
    trusted = Connection(daemon.address, **credentials)
    nameless = Connection(daemon.address, ca=credentials["ca"])
    mistaken = Connection(daemon.address, ca=credentials["ca"], token=credentials["token"][:-1])

    guarded = set(trusted.services()) - {"grpc.health.v1.Health"}
    methods = [method for service in guarded for method in trusted.methods(service)]
    assert "/spool.v1.TaskService/Stream" in methods
    assert "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo" in methods
    for method in methods:
        for caller, advice in (nameless, "authorization: Bearer"), (mistaken, "not this daemon's"):
            status, message = caller.status(method)
            assert status == "UNAUTHENTICATED" and advice in message, method

    assert nameless.health() == mistaken.health() == "SERVING"
    assert trusted.status()[0] == local(daemon).status()[0] == "OK"
    assert credentials["token"][:-1] not in daemon.log


def test_tls_port_refuses_plaintext_and_is_not_trusted_under_another_ca(new_daemon):
    daemon, other = new_daemon(*TCP).start(), new_daemon(*TCP).start()
    token = generated(daemon)["token"]
    assert code(daemon, token=token) == "UNAVAILABLE"
    assert code(daemon, token=token, ca=generated(other)["ca"]) == "UNAVAILABLE"
    assert code(daemon, **generated(daemon)) == "OK"


def test_credentials_outlast_a_restart_with_new_names(new_daemon):
    daemon = new_daemon(*TCP).start()
    line = daemon.spool("credentials").stdout.decode().strip()
    for name in "localhost", socket.gethostname():
        assert code(daemon, **generated(daemon), name=name) == "OK"
    assert code(daemon, **generated(daemon), name="spool.example") == "UNAVAILABLE"

    daemon.kill()
    daemon.args += ["--tls-name", "spool.example"]
    daemon.start()
    assert code(daemon, **generated(daemon), name="spool.example") == "OK"
    remote = Cli({"SPOOL_ADDR": daemon.address, "SPOOL_CREDENTIALS": line})
    assert remote("run", "default", "echo", "hello").stdout == b"hello"


def test_a_given_token_replaces_the_generated_one(new_daemon, tmp_path):
    daemon = new_daemon(*TCP, "--plaintext").start()
    old = generated(daemon)["token"]
    daemon.stop()
    daemon.env = {"SPOOL_TOKEN": TOKEN}
    daemon.start()
    assert (code(daemon, token=TOKEN), code(daemon, token=old)) == ("OK", "UNAUTHENTICATED")

    daemon.stop()
    (tmp_path / "typed").write_bytes(b"\r\ntyped-in-notepad-by-hand \r\n\r\n")
    daemon.args += ["--token-file", tmp_path / "typed"]
    daemon.start()
    assert code(daemon, token="typed-in-notepad-by-hand") == "OK"
    assert code(daemon, token=TOKEN) == "UNAUTHENTICATED"


def test_a_missing_or_empty_token_file_stops_the_start(new_daemon, tmp_path):
    file = tmp_path / "token"
    assert f"{file}: No such file" in new_daemon(*TCP, "--token-file", file).failure()
    file.write_text("\n")
    assert f"{file} is empty" in new_daemon(*TCP, "--token-file", file).failure()


def test_the_operators_certificate_is_served(new_daemon, tmp_path):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    request = "req -x509 -newkey rsa:2048 -subj /CN=mine -addext subjectAltName=IP:127.0.0.1"
    openssl = ["openssl", *request.split(), "-out", cert, "-keyout", key]
    daemon = new_daemon(*TCP, "--tls-cert", cert, "--tls-key", key, env={"SPOOL_TOKEN": TOKEN})

    subprocess.run([*openssl, "-passout", "pass:secret"], check=True, capture_output=True)
    assert "passphrase" in daemon.failure()

    subprocess.run([*openssl, "-noenc"], check=True, capture_output=True)
    assert code(daemon.start(), ca=cert, token=TOKEN) == "OK"
    assert not (daemon.data_dir / "tls").exists()


def test_each_service_answers_to_health_checks(daemon):
    connection = local(daemon)
    services = [name for name in connection.services() if name.startswith("spool.")]
    assert services
    assert {connection.health(name) for name in services} == {"SERVING"}


def test_one_connection_holds_two_thousand_waits(new_daemon):
    daemon = new_daemon(*TCP).start()
    task_id = daemon.spool.occupy()
    credentials = generated(daemon)
    connection = Connection(daemon.address, **credentials)
    assert connection.status()[0] == "OK"
    wait = connection.channel.unary_unary("/spool.v1.TaskService/WaitTask")
    assert task_id < 0x80, "the request below has a one-byte id"
    headers = [("authorization", f"Bearer {credentials['token']}")]
    waits = [
        wait.future(bytes([0x08, task_id]), metadata=headers, timeout=PATIENCE) for _ in range(2000)
    ]

    assert connection.status()[0] == "OK"
    assert not any(each.done() for each in waits)
    daemon.spool("task", "cancel", task_id)
    assert {each.code().name for each in waits} == {"OK"}


@pytest.mark.skipif(not shutil.which("grpcurl"), reason="needs grpcurl")
def test_grpcurl_gets_in_with_the_generated_files(new_daemon):
    daemon = new_daemon(*TCP).start()
    ca, token = generated(daemon).values()
    args = [
        "grpcurl",
        "-cacert",
        ca,
        "-H",
        f"authorization: Bearer {token}",
        daemon.address,
        "list",
    ]
    assert b"spool.v1.TaskService" in subprocess.check_output(args, timeout=PATIENCE)
