"""Real members of etcd on free loopback ports."""

import base64
import http.client
import json
import shutil
import signal
import socket
import ssl
import subprocess

import pytest

from harness import pause, wait_until


class EtcdMember:
    """`url` is for clients, and `port` is its number. Both stay the same across restarts."""

    def __init__(self, cluster, name):
        self.cluster, self.name, self.process = cluster, name, None
        # Bound, and not listening: etcd can share the ports, and the kernel gives them to nobody else meanwhile.
        self.holders = [socket.socket(), socket.socket()]
        for holder in self.holders:
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            holder.bind(("127.0.0.1", 0))
        self.port, peer_port = (holder.getsockname()[1] for holder in self.holders)
        self.url = f"{'https' if cluster.tls else 'http'}://127.0.0.1:{self.port}"
        self.peer_url = f"http://127.0.0.1:{peer_port}"
        self.log = cluster.folder / f"{name}.log"

    def start(self):
        """Starts it with the data that it had, and does not wait."""
        with self.log.open("a") as log:
            self.process = subprocess.Popen(
                ["etcd", "--name", self.name, "--data-dir", self.cluster.folder / self.name,
                 "--listen-client-urls", self.url, "--advertise-client-urls", self.url,
                 "--listen-peer-urls", self.peer_url, "--initial-advertise-peer-urls", self.peer_url,
                 *self.cluster.etcd_flags], stdout=log, stderr=log)

    def stop(self):
        self.process.terminate()
        self.process.wait(60)

    def kill(self):
        if self.process:
            self.process.kill()
            self.process.wait()

    def pause(self):
        pause(self.process)

    def resume(self):
        self.process.send_signal(signal.SIGCONT)

    def restart(self):
        """Waits for an answer, so the others must make a majority with it."""
        self.kill()
        self.start()
        wait_until(self.answers)

    def call(self, path, body, seconds=1):
        """One request to the JSON gateway, such as call("kv/range", {...}). Returns None if it fails."""
        connection = (http.client.HTTPSConnection("127.0.0.1", self.port, timeout=seconds, context=self.cluster.tls)
                      if self.cluster.tls else http.client.HTTPConnection("127.0.0.1", self.port, timeout=seconds))
        try:
            connection.request("POST", f"/v3/{path}", json.dumps(body), {"Grpc-Metadata-hasleader": "true"})
            response = connection.getresponse()
            return json.load(response) if response.status == 200 else None
        except (OSError, http.client.HTTPException):
            return None
        finally:
            connection.close()

    def answers(self):
        assert self.process.poll() is None, self.log.read_text()
        return self.call("kv/range", {"key": "AA=="}) is not None

    def leads(self):
        status = self.call("maintenance/status", {})
        return status is not None and status.get("leader") == status["header"]["member_id"]


class EtcdCluster:
    """`with EtcdCluster(tmp_path, 3) as etcd: serve(*etcd.flags)`. It skips the test if etcd is not installed.

    `etcd[n]` is a member. With `tls`, clients need a certificate too. `fast=False` keeps etcd's own election timeout.
    """

    def __init__(self, tmp_path, size=1, tls=False, fast=True, flags=()):
        if not shutil.which("etcd"):
            pytest.skip("etcd is not installed (Debian's etcd-server)")
        self.folder = tmp_path / "etcd"
        self.folder.mkdir(parents=True)
        self.certificate, self.key = self.folder / "etcd.crt", self.folder / "etcd.key"
        self.tls = self.make_certificate() if tls else None
        self.members = [EtcdMember(self, f"member{number}") for number in range(size)]
        self.urls = ",".join(member.url for member in self)
        self.flags = ["--etcd", self.urls]
        self.etcd_flags = ["--initial-cluster", ",".join(f"{each.name}={each.peer_url}" for each in self), *flags]
        if fast:
            self.etcd_flags += ["--election-timeout", "250", "--heartbeat-interval", "25"]
        if tls:
            self.flags += ["--etcd-ca-file", self.certificate, "--etcd-cert-file", self.certificate,
                           "--etcd-key-file", self.key]
            self.etcd_flags += ["--trusted-ca-file", self.certificate, "--cert-file", self.certificate,
                                "--key-file", self.key, "--client-cert-auth"]
        try:
            self.restart()
        except BaseException:
            self.close()
            raise

    def make_certificate(self):
        """One that signs itself serves as the CA's, the members' and the clients'."""
        subprocess.run(["openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
                        "-days", "2", "-subj", "/O=etcd", "-addext", "subjectAltName=IP:127.0.0.1",
                        "-keyout", self.key, "-out", self.certificate], check=True, capture_output=True)
        context = ssl.create_default_context(cafile=self.certificate)
        context.load_cert_chain(self.certificate, self.key)
        return context

    def __getitem__(self, number):
        return self.members[number]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def leader(self):
        """The member that leads etcd itself."""
        return wait_until(lambda: next((member for member in self if member.leads()), None))

    def keys(self, prefix="/sluice/"):
        """The keys that begin so, with their values, as bytes."""
        first, end = (base64.b64encode(prefix.encode() + tail).decode() for tail in (b"", b"\xff"))
        reply = wait_until(lambda: self.leader().call("kv/range", {"key": first, "range_end": end}, seconds=10))
        return {base64.b64decode(each["key"]): base64.b64decode(each.get("value", "")) for each in reply.get("kvs", [])}

    def kill(self):
        for member in self:
            member.kill()

    def restart(self):
        self.kill()
        for member in self:
            member.start()
        wait_until(lambda: all(member.answers() for member in self), 60)

    def close(self):
        self.kill()
        for member in self:
            for holder in member.holders:
                holder.close()
            # Each member reserves 128 MB for its log, and pytest keeps the folders of past runs.
            shutil.rmtree(self.folder / member.name, ignore_errors=True)
