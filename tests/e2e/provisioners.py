"""The example provisioner, and the machines that it makes."""

import os
import select
import signal
from pathlib import Path

from harness import ROOT

EXAMPLE = ROOT / "examples/process_provisioner.py"


def machine_processes(tmp_path):
    """The example's machines that this test has started, each with its state."""
    states = {}
    for folder in Path("/proc").glob("[0-9]*"):
        try:
            if f"{tmp_path}/machines/".encode() in (folder / "cmdline").read_bytes():
                states[int(folder.name)] = (folder / "stat").read_text().rsplit(") ")[-1][0]
        except OSError:
            pass
    return states


def kill_machine(machine):
    """Waits until its process has ended, since until then it can still pass a probe."""
    with open(os.pidfd_open(machine["details"]["pid"])) as process:
        signal.pidfd_send_signal(process.fileno(), signal.SIGKILL)
        assert select.select([process], [], [], 60)[0]
