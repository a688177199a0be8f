"""A generic gRPC client, with nothing but reflection."""

import base64
import json
import shutil
import subprocess

import pytest
from harness import PATIENCE, output_of

pytestmark = pytest.mark.skipif(not shutil.which("grpcurl"), reason="grpcurl is not installed")


def test_grpcurl_needs_no_proto_files(daemon):
    def call(method, **request):
        target = f"unix://{daemon.socket}"
        args = ["grpcurl", "-plaintext", "-d", json.dumps(request), target, method]
        return json.loads(subprocess.check_output(args, timeout=PATIENCE))

    call("spool.v1.PoolService/CreatePool", name="p", settings={"core_threads": 1})
    hello = base64.b64encode(b"hello").decode()
    task = call("spool.v1.TaskService/Run", pool="p", type="echo", input=hello)["task"]
    assert output_of(task) == b"hello"
    assert call("spool.v1.PoolService/GetStats", name="p")["stats"]["succeeded"] == "1"
    assert call("grpc.health.v1.Health/Check") == {"status": "SERVING"}
