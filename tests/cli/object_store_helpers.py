"""An S3 server on loopback, and a proxy that injects faults into its requests."""

import contextlib
import json
import os
import re
import select
import socket
import socketserver
import subprocess
import tempfile
import threading
import uuid
from pathlib import Path

from conftest import BIN, run_process, start_process, wait_until

ACCESS_KEY, SECRET_KEY = "test-access-key", "test-secret-key"
BUCKET_NAME = "bucket"  # The tests share one, as SeaweedFS takes seconds to allocate another.
SLOW_DOWN_BODY = b"<Error><Code>SlowDown</Code><Message>Reduce your request rate</Message></Error>"
SLOW_DOWN_RESPONSE = b"HTTP/1.1 503 Slow Down\r\nConnection: close\r\nContent-Length: %d\r\n\r\n%b"


def make_environment(port):
    """Return the variables with which adagrow contacts only `port` on loopback, for any scheme."""
    endpoint = f"http://127.0.0.1:{port}"
    return {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": ACCESS_KEY,
        "AWS_SECRET_ACCESS_KEY": SECRET_KEY,
        "AWS_EC2_METADATA_DISABLED": "true",
        "STORAGE_EMULATOR_HOST": endpoint,
    }


class Bucket:
    """A new, empty directory in a bucket. It uses pyarrow's client, and not adagrow's code."""

    def __init__(self, port):
        from pyarrow.fs import S3FileSystem

        os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
        self.port, self.name = port, f"{BUCKET_NAME}/{uuid.uuid4().hex[:8]}"
        self.uri, self.environment = f"s3://{self.name}", make_environment(port)
        self.client = S3FileSystem(
            access_key=ACCESS_KEY,
            secret_key=SECRET_KEY,
            region="us-east-1",
            endpoint_override=self.environment["AWS_ENDPOINT_URL"],
            allow_bucket_creation=True,
            allow_delayed_open=True,
        )
        self.client.create_dir(BUCKET_NAME)

    def run_adagrow(self, *arguments, environment=None, **run_options):
        environment = self.environment | (environment or {})
        return run_process(BIN / "adagrow", *arguments, env=environment, **run_options)

    def write(self, key, content):
        """Upload `content`, and return its URI."""
        with self.client.open_output_stream(f"{self.name}/{key}", compression=None) as stream:
            stream.write(content)
        return f"{self.uri}/{key}"

    def read(self, key):
        with self.client.open_input_file(f"{self.name}/{key}") as file:
            return file.read()

    def list_keys(self, prefix):
        """Return the keys under the directory `prefix`, relative to it."""
        from pyarrow.fs import FileSelector

        directory = f"{self.name}/{prefix}"
        selector = FileSelector(directory, allow_not_found=True, recursive=True)
        files = [info.path for info in self.client.get_file_info(selector) if info.is_file]
        return sorted(path.removeprefix(f"{directory}/") for path in files)

    def download(self, prefix, directory):
        for key in self.list_keys(prefix):
            (directory / key).parent.mkdir(parents=True, exist_ok=True)
            (directory / key).write_bytes(self.read(f"{prefix}/{key}"))
        return directory


def find_free_ports(count):
    with contextlib.ExitStack() as stack:
        servers = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(count)
        ]
        return [server.getsockname()[1] for server in servers]


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@contextlib.contextmanager
def start_s3_server():
    """Yield the port of a SeaweedFS server that listens only on loopback and has no telemetry."""
    services = ("master", "volume", "filer", "s3")
    flags = [f"-{service}.port{suffix}" for service in services for suffix in ("", ".grpc")]
    ports = dict(zip(flags, find_free_ports(len(flags)), strict=True))
    credentials = [{"accessKey": ACCESS_KEY, "secretKey": SECRET_KEY}]
    identity = {"name": "test", "credentials": credentials, "actions": ["Admin"]}
    with tempfile.TemporaryDirectory() as directory:
        Path(directory, "s3.json").write_text(json.dumps({"identities": [identity]}))
        command = [
            *("weed", f"-logdir={directory}", "server", "-dir=.", "-s3", "-s3.config=s3.json"),
            *("-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3.ip.bind=127.0.0.1"),
            *("-master.telemetry=false", "-s3.port.iceberg=0", "-s3.iam=false"),
            *("-filer.localSocket=filer.sock", "-s3.localSocket=s3.sock"),
            *("-master.peers=none", "-master.electionTimeout=100ms"),
            *("-master.heartbeatInterval=50ms", "-master.volumeSizeLimitMB=64"),
            *("-volume.max=1000", "-volume.minFreeSpace=0"),
            *(f"{flag}={port}" for flag, port in ports.items()),
        ]
        environment = {"PATH": os.environ["PATH"], "HOME": directory}
        environment["WEED_MASTER_VOLUME_GROWTH_COPY_1"] = "1"
        log = Path(directory, "server.log")
        with (
            log.open("w") as output,
            start_process(
                *command, cwd=directory, env=environment, stdout=output, stderr=subprocess.STDOUT
            ) as process,
        ):
            wait_until(
                lambda: is_listening(ports["-s3.port"]) or process.poll() is not None,
                "the S3 server listens",
            )
            assert process.poll() is None, log.read_text()
            try:
                yield ports["-s3.port"]
            finally:
                for service in services:  # These paths have no flag.
                    port = ports[f"-{service}.port.grpc"]
                    Path(f"/tmp/seaweedfs-{service}-grpc-{port}.sock").unlink(missing_ok=True)


class FaultInjectingProxy(socketserver.ThreadingTCPServer):
    """Forwards requests to `port`, unless `get_fault(request)` returns "reset" or "throttle".

    A request is a string such as "PUT /bucket/key". `requests` lists the forwarded ones.
    """

    daemon_threads = True

    def __init__(self, port, get_fault):
        super().__init__(("127.0.0.1", 0), None)
        self.upstream_port, self.get_fault, self.requests = port, get_fault, []
        self.environment = make_environment(self.server_address[1])
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def __exit__(self, *exception_info):
        self.shutdown()
        self.server_close()

    def finish_request(self, request, client_address):
        client = request
        with (
            contextlib.suppress(ConnectionError),
            socket.create_connection(("127.0.0.1", self.upstream_port)) as upstream,
        ):
            for connection in (client, upstream):
                connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while True:
                source = select.select([client, upstream], [], [])[0][0]
                if not (block := source.recv(1 << 16)):
                    return
                if source is client and not self.admit_request(block, client):
                    return
                (upstream if source is client else client).sendall(block)

    def admit_request(self, block, client):
        if not (match := re.match(rb"([A-Z]+ /\S*) HTTP/1.1\r\n", block)):
            return True
        fault = self.get_fault(match[1].decode())
        if fault == "throttle":
            body = b"" if block.startswith(b"HEAD") else SLOW_DOWN_BODY
            client.sendall(SLOW_DOWN_RESPONSE % (len(body), body))
        elif fault is None:
            self.requests.append(match[1].decode())
        return fault is None
