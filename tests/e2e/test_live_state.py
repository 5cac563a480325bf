"""--live-state: the live table is in memory, and the disk of --state delays no decision."""

import contextlib
import itertools
import shutil
import subprocess
import tempfile
import threading
from pathlib import Path

import pytest

import harness
from harness import refusal_to_serve, wait_until
from harness import one_back_end  # noqa: F401 (a fixture)
from native import Check, client_of, limited_to, remaining
from service import unit_section

CONFIG = limited_to(1000)


@pytest.fixture
def live():
    with tempfile.TemporaryDirectory(dir="/dev/shm") as folder:
        yield Path(folder)


@pytest.fixture
def ext4(tmp_path):
    """A file system of the test's own."""
    image, folder = tmp_path / "image", tmp_path / "ext4"
    folder.mkdir()
    for command in (["/usr/sbin/mkfs.ext4", "-q", image, "32m"], ["mount", "-o", "loop", image, folder]):
        if not shutil.which(command[0]) or subprocess.run(command, capture_output=True).returncode != 0:
            pytest.skip("this user cannot mount a file system on a loop device")
    yield folder
    subprocess.run(["umount", "--lazy", folder], check=True)


@contextlib.contextmanager
def frozen(folder):
    if subprocess.run(["/usr/sbin/fsfreeze", "--freeze", folder]).returncode != 0:
        pytest.skip("this user cannot freeze a file system")
    try:
        yield
    finally:
        subprocess.run(["/usr/sbin/fsfreeze", "--unfreeze", folder], check=True)


def charge(server, *names, cost=1):
    client = client_of(server)
    with client.socket:
        return client.decide(*(Check("p", name, cost=cost) for name in names))


def after_a_power_cut(serve, state, folder, name="s"):
    """What a server without --live-state finds left in a copy of the state folder as it is now."""
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    for file in ("buckets.limits", "buckets.table"):
        shutil.copy(state / file, folder)
    server = serve("--state", folder, config=CONFIG)
    left = remaining(server, name)
    server.stop()
    return left


def copier_is_stuck(server):
    for task in Path(f"/proc/{server.process.pid}/task").iterdir():
        if (task / "comm").read_text() == "sluice-copy\n":
            return "\tD (" in (task / "status").read_text()


def test_no_answered_charge_is_lost_to_kills_under_load(serve, state, live):
    flags, config, answered = ("--state", state, "--live-state", live), limited_to(10**7), itertools.count()

    def charge_until_killed(server):
        with contextlib.suppress(OSError, EOFError), (client := client_of(server)).socket:
            while client.decide(Check("p", "s")):
                next(answered)

    kills = 5
    for _ in range(kills):
        server = serve(*flags, config=config)
        load = threading.Thread(target=charge_until_killed, args=[server])
        load.start()
        wait_until(lambda: server.stats()["admitted"] > 100)
        server.kill()
        load.join()
        assert server.log() == ""
    server = serve(*flags, config=config)
    assert f"The live buckets are in {live}" in server.banner
    left = remaining(server)
    assert 0 <= 10**7 - left - next(answered) <= kills
    server.stop()
    assert list(live.iterdir()) == []
    assert remaining(serve("--state", state, config=config)) == left


def test_changes_reach_the_disk_and_outlive_a_reboot(serve, state, live, tmp_path):
    server = serve("--state", state, "--live-state", live, config=CONFIG)
    for left in (993, 986):
        charge(server, "s", cost=7)
        wait_until(lambda: after_a_power_cut(serve, state, tmp_path / "cut") == left)
    server.kill()
    for file in live.iterdir():
        file.unlink()
    server = serve("--state", state, "--live-state", live, config=CONFIG)
    assert (remaining(server), server.log()) == (986, "")


def test_a_backup_from_earlier_in_the_same_run_beats_the_live_copy(serve, state, live, tmp_path):
    server = serve("--state", state, "--live-state", live, config=CONFIG)
    charge(server, "s", cost=7)
    wait_until(lambda: after_a_power_cut(serve, state, tmp_path / "cut") == 993)
    backup = {name: (state / name).read_bytes() for name in ("buckets.limits", "buckets.table")}
    for left in (986, 979):  # the second copy begins only once the first has been noted
        charge(server, "s", cost=7)
        wait_until(lambda: after_a_power_cut(serve, state, tmp_path / "cut") == left)
    server.kill()
    for name, contents in backup.items():
        (state / name).write_bytes(contents)
    server = serve("--state", state, "--live-state", live, config=CONFIG)
    assert remaining(server) == 993 and "has been used or restored since" in server.log()


def test_a_frozen_disk_delays_no_decision_and_no_reload(ext4, serve, live, tmp_path):
    state = ext4 / "state"
    server = serve("--state", state, "--live-state", live, config=CONFIG)
    with frozen(ext4):
        charge(server, "s", cost=10)
        wait_until(lambda: copier_is_stuck(server))
        for capacity in (500, 700, 2000):
            server.config.write_text(limited_to(capacity))
            assert server.request("admin", "POST", "/v1/reload").status == 200
            answers = charge(server, "s", *(f"{capacity}-{at}" for at in range(500)))
            assert answers[0].subscription_remaining == capacity - {500: 11, 700: 12, 2000: 13}[capacity]
        assert server.request("admin", "GET", "/readyz").status == 200
        assert copier_is_stuck(server)
    wait_until(lambda: after_a_power_cut(serve, state, tmp_path / "cut") == 987)
    server.stop()
    again = serve("--state", state, config=CONFIG)
    assert (remaining(again), remaining(again, "700-3"), again.log()) == (987, 999, "")


def test_a_disk_with_room_for_only_one_table_follows_a_change_of_limits(serve, disk, live, monkeypatch):
    monkeypatch.setattr(harness, "SLUICE", disk.sluice)
    flags = ("--state", disk.state, "--buckets", 500_000)
    server = serve(*flags, "--live-state", live, config=CONFIG)
    charge(server, "s", cost=10)
    server.config.write_text(limited_to(500))
    assert server.request("admin", "POST", "/v1/reload").status == 200
    charge(server, "s")
    server.stop()
    assert "cannot" not in server.log()
    again = serve(*flags, config=limited_to(500))
    assert (remaining(again), again.log()) == (489, "")


def test_a_stop_that_cannot_write_the_disk_keeps_the_live_copy(serve, state, live):
    flags = ("--state", state, "--live-state", live)
    serve(*flags, config=CONFIG).stop()
    server = serve(*flags, config=CONFIG)
    (obstacle := state / "buckets.limits.next.new").mkdir()
    server.config.write_text(limited_to(500))
    assert server.request("admin", "POST", "/v1/reload").status == 200
    charge(server, "s", cost=10)
    server.stop()
    assert f"the latest buckets stay in {live}" in server.log()
    obstacle.rmdir()
    assert remaining(serve(*flags, config=limited_to(500))) == 490


def test_it_needs_a_state_folder_and_warns_of_a_disk(ext4, serve, state, live):
    assert "--live-state needs a --state folder" in refusal_to_serve("--live-state", live)
    assert "is not on tmpfs" in serve("--state", state, "--live-state", ext4 / "live").log()


def test_an_empty_name_turns_it_off(serve, state):
    assert "live buckets" not in serve("--state", state, "--live-state", "").banner


def test_the_unit_keeps_the_live_folder_in_a_unit_that_outlasts_the_server():
    service, holder = unit_section("Service"), unit_section("Service", "sluice-live.service")
    folder = "/run/" + holder["RuntimeDirectory"]
    assert "--live-state ${LIVE_DIRECTORY}" in service["ExecStart"]
    assert (service["Environment"], service["ReadWritePaths"]) == (f"LIVE_DIRECTORY={folder}", f"-{folder}")
    assert (holder["User"], holder["DynamicUser"], holder["RemainAfterExit"]) == ("sluice", "yes", "yes")
    assert all("sluice-live.service" in unit_section("Unit")[key].split() for key in ("Wants", "After"))


def test_a_reload_names_a_live_folder_that_was_deleted_and_a_restart_cures_it(serve, state, live):
    flags = ("--state", state, "--live-state", live / "buckets")
    server = serve(*flags, config=CONFIG)
    shutil.rmtree(live / "buckets")
    charge(server, "s", cost=7)
    server.config.write_text(CONFIG + "[policy.new]\nsubscription = { refill = 1, capacity = 2 }\n")
    reply = server.request("admin", "POST", "/v1/reload")
    assert reply.status != 200
    assert f"the --live-state folder {live}/buckets was deleted while the server ran; restart" in reply.body.decode()
    server.stop()
    server = serve(*flags, config=CONFIG)
    assert remaining(server) == 993
    assert server.request("admin", "POST", "/v1/reload").status == 200
