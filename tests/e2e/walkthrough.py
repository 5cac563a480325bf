"""Follows a page of the manual as its reader would, against the real binary on free ports.

A block of Markdown is one of three things:

- after a paragraph that ends in "save this as `NAME`:", a file;
- in `sh`, a program that keeps running in a terminal of its own;
- in `console`, commands after `$ `, each with what it prints.
"""

import contextlib
import os
import re
import shlex
import signal
import subprocess
import sys
from pathlib import Path

from azure_endpoint import Endpoint
from harness import ROOT, SLUICE, Server, free_port, is_listening, wait_until

LANGUAGES = ["Python", "Node", "Go"]
SERVER_PORTS = {"native": "7429", "http": "8429", "rls": "8081", "admin": "9429"}
ENDPOINT_PORTS = {"emulate": "8443", "proxy": "8444"}
API_PORT = "3000"
# Waits, uptimes and ports differ from run to run.
ALWAYS_VARYING = r"(?<=Retry-After: )\d+|\b\d[\d.m]*( ?s|m)\b|(?<=127\.0\.0\.1:)\d+"
# The pages tell their reader to repeat this one until it shows what they do.
REPEATED_COMMAND = "sluice pool list"


def page_in(language, name):
    """A page of docs/, without its sections for the other languages."""
    page = (ROOT / "docs" / name).read_text()
    assert all(f"\n### {each}\n" in page for each in LANGUAGES)
    others = "|".join(each for each in LANGUAGES if each != language)
    return re.sub(rf"^### ({others})\n.*?(?=^##)", "", page, flags=re.M | re.S)


class OutputDiffers(AssertionError):
    def __init__(self, command, done):
        super().__init__(f"$ {command}\n{done.stdout}{done.stderr}")
        self.command, self.printed = command, done.stdout


class Walkthrough(contextlib.ExitStack):
    """One reader's folder and programs, which stop when its `with` ends. `server` is the reader's `sluice serve`."""

    def __init__(self, folder):
        super().__init__()
        self.folder = folder
        self.server = None
        self.server_environment = None
        self.real_ports = {}
        self.shell_definitions = []
        (folder / "bin").mkdir()
        (folder / "bin/python3").symlink_to(sys.executable)
        self.environment = {"PATH": f"{folder / 'bin'}:{os.environ['PATH']}", "HOME": str(folder)}
        (folder / "node_modules").symlink_to(Path(__file__).parent / "node_modules")

    def follow(self, markdown, varying=None):
        """`varying` is a pattern for whatever else in the output may differ from the page."""
        blocks = re.findall(r"(.*?)^```(\w*)\n(.*?)^```", markdown, re.M | re.S)
        assert any(kind == "console" for _, kind, _ in blocks), "there is no output to compare"
        for prose, kind, text in blocks:
            if name := re.search(r"[Ss]ave (?:this|it) as\s`([^`]+)`:\s*$", prose):
                self.save(name[1], text)
            elif kind == "sh":
                self.start(text)
            else:
                assert kind == "console" and text.startswith("$ "), f"a reader would not know what to do with:\n{text}"
                for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.M):
                    self.compare(command, shown, "|".join(filter(None, [ALWAYS_VARYING, varying])))

    def save(self, name, text):
        if re.search(rf"\b{API_PORT}\b", text):
            self.real_ports[API_PORT] = free_port()
        (self.folder / name).parent.mkdir(exist_ok=True)
        (self.folder / name).write_text(self.with_real_ports(text))

    def start(self, command):
        match shlex.split(self.with_real_ports(command)):
            case ["sluice", "serve", *flags]:
                self.server = Server(*flags, io="auto", cwd=self.folder, env=self.server_environment)
                self.callback(self.server.stop)
                self.real_ports |= {shown: self.server.port[name] for name, shown in SERVER_PORTS.items()
                                    if name in self.server.port}
            case ["sluice", ("emulate" | "proxy") as name, *flags]:
                endpoint = Endpoint(name, *flags, cwd=self.folder)
                self.callback(endpoint.stop)
                self.real_ports[ENDPOINT_PORTS[name]] = endpoint.address.split(":")[1]
            case _:
                # It gets a process group, since the shell and `go run` leave the work to a child.
                process = subprocess.Popen(self.bash(command), cwd=self.folder, env=self.environment,
                                           start_new_session=True)
                self.callback(process.wait)
                self.callback(os.killpg, process.pid, signal.SIGKILL)
                if API_PORT in self.real_ports:
                    wait_until(lambda: is_listening(self.real_ports[API_PORT]), seconds=120)

    def run(self, command):
        return subprocess.run(self.bash(command), cwd=self.folder, env=self.environment, capture_output=True, text=True,
                              timeout=120)

    def compare(self, command, shown, varying):
        def steady_words(text):
            return [line.split() for line in re.sub(varying, "*", text).splitlines()]

        if re.fullmatch(r"\w+\(\) \{.*\}|\w+=\S+", command):
            self.shell_definitions.append(command)
        if command == REPEATED_COMMAND:
            with contextlib.suppress(AssertionError):  # the comparison below says more than a timeout
                wait_until(lambda: steady_words(self.run(command).stdout) == steady_words(shown))
        done = self.run(command)
        if steady_words(done.stdout) != steady_words(shown):
            raise OutputDiffers(command, done)
        assert shown or done.returncode == 0, f"$ {command}\n{done.stderr}"

    def bash(self, command):
        """In this shell, the commands that would use a default port of the server use its real one."""
        sluice = f"""sluice() {{
            case $1 in
                check) set -- "$@" --server 127.0.0.1:{SERVER_PORTS["native"]} ;;
                pool) set -- "$@" --admin 127.0.0.1:{SERVER_PORTS["admin"]} ;;
            esac
            {shlex.quote(str(SLUICE))} "$@"
        }}"""
        script = "\n".join([sluice, *self.shell_definitions, command.replace("build/sluice ", "sluice ")])
        return ["bash", "-c", self.with_real_ports(script)]

    def with_real_ports(self, text):
        return re.sub(r"\b\d{4}\b", lambda number: str(self.real_ports.get(number[0], number[0])), text)
