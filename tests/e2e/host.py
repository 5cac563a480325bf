"""The server as its machine sees it: its processor time, and its wall clock."""

import glob
import os
import time
from pathlib import Path

from harness import wait_until


def assert_nothing_spins(server):
    def cpu_seconds():
        fields = Path(f"/proc/{server.process.pid}/stat").read_text().rsplit(")")[-1].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def is_idle():
        before = cpu_seconds()
        time.sleep(0.4)
        return cpu_seconds() - before <= 0.021

    wait_until(is_idle, 20)


def wall_clock_from(path):
    """An environment whose wall clock is what the file says: a step such as "+1h", or a date at which it stands."""
    return {**os.environ, "LD_PRELOAD": glob.glob("/usr/lib/*/faketime/libfaketimeMT.so.1")[0],
            "FAKETIME_TIMESTAMP_FILE": str(path), "FAKETIME_NO_CACHE": "1", "DONT_FAKE_MONOTONIC": "1"}
