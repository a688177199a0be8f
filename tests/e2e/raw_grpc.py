"""Calls the daemon as a stranger would: with stock gRPC, and no code of Spool's."""

import importlib
import subprocess
import sys
import tempfile
from pathlib import Path

import grpc
from google.protobuf.descriptor_pb2 import FileDescriptorProto
from harness import PATIENCE

GRPC_PROTOS = Path("/usr/share/grpc-proto/grpc")


def _messages(proto):
    with tempfile.TemporaryDirectory() as out:
        subprocess.run(["protoc", f"-I{proto.parent}", f"--python_out={out}", proto], check=True)
        sys.path.append(out)
        return importlib.import_module(f"{proto.stem}_pb2")


_health = _messages(GRPC_PROTOS / "health/v1/health.proto")
_reflection = _messages(GRPC_PROTOS / "reflection/v1alpha/reflection.proto")


class Connection:
    """Uses TLS if given a `ca` file, and then expects the certificate to cover `name`."""

    def __init__(self, address, *, ca=None, token=None, name=None):
        options = [("grpc.enable_http_proxy", 0), ("grpc.use_local_subchannel_pool", 1)]
        if name:
            options.append(("grpc.ssl_target_name_override", name))
        if ca:
            credentials = grpc.ssl_channel_credentials(ca.read_bytes())
            self.channel = grpc.secure_channel(address, credentials, options)
        else:
            self.channel = grpc.insecure_channel(address, options)
        self._headers = [("authorization", f"Bearer {token}")] if token else []

    def call(self, method, request=b""):
        """The encoded answers to one encoded request, for a method of any shape."""
        method = self.channel.stream_stream(method)
        return method(iter([request]), metadata=self._headers, timeout=PATIENCE)

    def status(self, method="/spool.v1.PoolService/ListPools"):
        """The name of the code that an empty request gets, and the message."""
        call = self.call(method)
        try:
            list(call)
        except grpc.RpcError as error:
            return error.code().name, error.details()
        return "OK", ""

    def health(self, service=""):
        request = _health.HealthCheckRequest(service=service).SerializeToString()
        (answer,) = self.call("/grpc.health.v1.Health/Check", request)
        response = _health.HealthCheckResponse.FromString(answer)
        return response.ServingStatus.Name(response.status)

    def services(self):
        return [
            each.name for each in self._reflect(list_services="").list_services_response.service
        ]

    def methods(self, service):
        files = self._reflect(file_containing_symbol=service).file_descriptor_response
        file = FileDescriptorProto.FromString(files.file_descriptor_proto[0])
        (found,) = (each for each in file.service if f"{file.package}.{each.name}" == service)
        return [f"/{service}/{method.name}" for method in found.method]

    def _reflect(self, **question):
        (answer,) = self.call(
            "/grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
            _reflection.ServerReflectionRequest(**question).SerializeToString(),
        )
        return _reflection.ServerReflectionResponse.FromString(answer)


def local(daemon):
    return Connection(f"unix:{daemon.socket}")
