"""How far --time-scale can run the clock, and how soon saved buckets reach the disk."""

import re
import subprocess
from pathlib import Path

import pytest

from harness import Server, refusal_to_serve, wait_until
from harness import one_back_end  # noqa: F401 (a fixture)
from host import wall_clock_from
from native import Check, client_of, limited_to


def hours_left(server):
    return float(re.search(r"runs out in ([\d.]+) hours", server.banner)[1])


@pytest.mark.unsanitized
def test_a_scaled_clock_says_how_long_it_lasts_and_restarts_do_not_take_it_further(serve, tmp_path):
    assert 40 < hours_left(serve("--time-scale", 100_000)) < 46
    wall = tmp_path / "wall"
    flags = ("--state", tmp_path / "state", "--time-scale", 100_000)
    wall.write_text("2215-01-01 00:00:00")
    server = serve(*flags, env=wall_clock_from(wall))
    assert hours_left(server) == 1.4
    server.stop()
    wall.write_text("2215-01-02 00:00:00")
    assert "start without --time-scale" in refusal_to_serve(*flags, env=wall_clock_from(wall))
    assert serve(*flags[:2], env=wall_clock_from(wall)).log() == ""


@pytest.mark.unsanitized
def test_a_server_whose_clock_runs_out_stops_and_says_why(tmp_path):
    wall = tmp_path / "wall"
    wall.write_text("2230-08-02 00:00:00")
    server = Server("--state", tmp_path / "state", "--time-scale", 100_000, env=wall_clock_from(wall))
    with server.process:
        try:
            assert server.process.wait(30) == 2
        finally:
            server.kill()
    assert "--time-scale has run the saved clock to the year 2230" in server.log()


def dirty_kilobytes(server):
    maps = Path(f"/proc/{server.process.pid}/smaps").read_text()
    table = maps[maps.index("buckets.table"):].split("VmFlags")[0]
    return sum(map(int, re.findall(r"_Dirty: +(\d+)", table)))


def test_the_server_writes_its_buckets_to_the_disk_itself(serve, tmp_path):
    if subprocess.check_output(["stat", "-f", "-c", "%T", tmp_path], text=True).strip() in ("tmpfs", "ramfs"):
        pytest.skip("the temporary folder is not on a disk")
    server = serve("--state", tmp_path / "state", "--time-scale", 10, "--buckets", 1_000_000, config=limited_to(10))
    client = client_of(server)
    for first in range(0, 5000, 500):
        client.decide(*[Check("p", str(tenant)) for tenant in range(first, first + 500)])
    # Left to itself, Linux would wait 30 s. The stamp's page is written anew each second.
    wait_until(lambda: dirty_kilobytes(server) <= 2048, seconds=15)
