#!/usr/bin/env python3
"""A provisioner whose machines are local web servers that are slow to start.

    sluice pool provision --probes --exec examples/process_provisioner.py

It gets one order on standard input and prints the machine's details. The model's `bootSeconds` (default 3) is how long
a machine takes to start. Hibernating is SIGSTOP; deallocating ends the process and keeps its folder. The folders are in
$SLUICE_MACHINES (default ~/.cache/sluice-machines), which two servers must not share.

An order can come twice, so each action first looks at what is there.
"""

import contextlib
import fcntl
import http.server
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import time
import urllib.request
from pathlib import Path
from typing import Any


def be_machine(name: str, boot_seconds: float, listener: int) -> None:
    class Greeter(http.server.BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            self.send_response(200)
            self.end_headers()
            self.wfile.write(f"hello from {name}\n".encode())

    time.sleep(boot_seconds)
    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Greeter, bind_and_activate=False)
    server.socket = socket.socket(fileno=listener)
    server.serve_forever()


class Machine:
    """Its process holds a lock for as long as it lives, so that a reused process id is never taken for it."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def is_alive(self) -> bool:
        with open(self.folder / "alive", "a") as lock:
            try:
                fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError:
                return True
        return False

    def details(self) -> dict[str, Any]:
        return json.loads((self.folder / "details.json").read_text())

    def send(self, number: signal.Signals) -> None:
        if self.is_alive():
            with contextlib.suppress(ProcessLookupError):
                os.kill(self.details()["pid"], number)

    def boot(self, boot_seconds: float) -> None:
        with open(self.folder / "alive", "a") as lock, socket.create_server(("127.0.0.1", 0)) as listener:
            fcntl.flock(lock, fcntl.LOCK_EX)
            # A session of its own and none of our outputs: it has to outlive this program.
            process = subprocess.Popen(
                [sys.executable, __file__, str(self.folder), str(boot_seconds), str(listener.fileno())],
                stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
                pass_fds=[lock.fileno(), listener.fileno()], start_new_session=True)
            address = f"127.0.0.1:{listener.getsockname()[1]}"
            (self.folder / "details.json").write_text(json.dumps({"address": address, "pid": process.pid}))

    def run(self, boot_seconds: float) -> None:
        """Returns once it answers: success means ready for use."""
        if not self.is_alive():
            self.boot(boot_seconds)
        self.send(signal.SIGCONT)
        self.greet()

    def greet(self) -> None:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        direct.open(f"http://{self.details()['address']}/").close()

    def probe(self, state: str) -> None:
        """Fails unless the machine could be used from that state, and changes nothing. A hang is timed out for us."""
        if not (self.folder / "details.json").exists():
            sys.exit("its folder is gone")
        if state != "Deallocated" and not self.is_alive():
            sys.exit("its process is gone")
        if state == "Running":
            self.greet()

    def end(self) -> None:
        self.send(signal.SIGKILL)
        while self.is_alive():
            time.sleep(0.01)


def carry_out(order: dict[str, Any]) -> None:
    home = Path(os.environ.get("SLUICE_MACHINES") or Path.home() / ".cache/sluice-machines")
    machine = Machine(home / order["machine"])
    if order["action"] == "probe":
        return machine.probe(order["state"])
    machine.folder.mkdir(parents=True, exist_ok=True)
    match order["action"]:
        case "create" | "start":
            machine.run(float((order["model"] or {}).get("bootSeconds", 3)))
            print(json.dumps(machine.details()))
        case "hibernate":
            machine.send(signal.SIGSTOP)
        case "deallocate":
            machine.end()
            print("{}")  # it has no address until it starts again
        case "delete":
            machine.end()
            shutil.rmtree(machine.folder)
        case unknown:
            sys.exit(f"unknown action {unknown}")


if __name__ == "__main__":
    if len(sys.argv) == 4:
        be_machine(Path(sys.argv[1]).name, float(sys.argv[2]), int(sys.argv[3]))
    else:
        carry_out(json.load(sys.stdin))
