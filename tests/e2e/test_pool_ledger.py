"""The pool ledger's files: damaged, backed up, on a full disk, or opened by the wrong kind of server."""

import itertools
import os
import re
import shutil
import signal
import subprocess

import pytest

from harness import PORT_FLAGS, ROOT, SLUICE, refusal_to_serve, wait_until
from harness import one_back_end  # noqa: F401 (a fixture)
from pools import WEB, call, error_code, is_deciding, lease, pool, succeed, view
from state_folder import halve


def ledger_files(state):
    return {path.name: path.read_bytes() for path in state.glob("pools.*")}


def instance_names(server):
    return [one["name"] for one in call(server, "GET", WEB + "/virtualMachines")["value"]]


def empty(path):
    os.truncate(path, 0)


def flip_a_bit(path):
    content = bytearray(path.read_bytes())
    content[len(content) // 2] ^= 1
    path.write_bytes(content)


@pytest.mark.parametrize("end, name, damage", [
    ("stop", "pools.db", empty),
    ("stop", "pools.db", os.unlink),
    ("kill", "pools.db", empty),
    ("kill", "pools.db-wal", halve),
    ("kill", "pools.db-wal", os.unlink),
    ("kill", "pools.db-wal", flip_a_bit),
])
def test_a_ledger_that_has_lost_answered_changes_is_refused_and_left_alone(serve, state, end, name, damage):
    server = serve("--state", state)
    pool(server, "create", "web", "--keep", 0)
    assert len({call(server, "POST", WEB + "/claim")["name"] for _ in range(100)}) == 100
    getattr(server, end)()
    damage(state / name)
    files = ledger_files(state)

    server = serve("--state", state)
    assert error_code(server, "POST", WEB + "/claim") == error_code(server, "GET", WEB) == "LedgerDamaged"
    assert "is damaged" in server.log() and is_deciding(server)
    server.stop()
    assert ledger_files(state) == files


def test_the_manuals_backup_and_restore(serve, state, tmp_path):
    section = (ROOT / "docs/pools.md").read_text().partition("### Backup and restore")[2]
    backup, restore = re.findall(r"^```sh\n(.*?)^```", section, re.M | re.S)[:2]
    server = serve("--state", state)
    pool(server, "create", "web", "--keep", 0)
    saved = call(server, "POST", WEB + "/claim")["name"]
    subprocess.run(["sh", "-ec", backup], cwd=tmp_path, check=True)
    call(server, "POST", WEB + "/claim")
    server.kill()
    assert {path.stat().st_mode & 0o777 for path in [*state.glob("pools.*"), tmp_path / "backup.db"]} == {0o600}

    subprocess.run(["sh", "-ec", restore], cwd=tmp_path, check=True)
    server = serve("--state", state)
    assert instance_names(server) == [saved]
    added = call(server, "POST", WEB + "/claim")["name"]
    server.kill()
    assert instance_names(serve("--state", state)) == [saved, added]


@pytest.mark.parametrize("first, second, cause", [
    ([], ["--simulate-machines"], "its machines are real"),
    (["--simulate-machines"], [], "its machines are simulated"),
])
def test_a_ledger_in_use_refuses_the_other_kind_of_machines(serve, state, first, second, cause):
    serve("--state", state, *second).stop()  # a ledger that holds nothing takes either kind
    server = serve("--state", state, *first)
    pool(server, "create", "web", "--keep", 1)
    server.stop()
    files = ledger_files(state)
    assert cause in refusal_to_serve("--state", state, *second)
    assert ledger_files(state) == files
    assert view(serve("--state", state, *first))["target"] == 1


def test_a_released_ledger_starts_either_way_with_a_warning_until_a_provisioner_succeeds(serve, state, tmp_path):
    for folder, flags in ((tmp_path / "simulated", ["--simulate-machines"]), (state, [])):
        folder.mkdir()
        shutil.copy(ROOT / "tests/pools/ledger-v1.db", folder / "pools.db")
        for _ in range(2):
            server = serve("--state", folder, *flags)
            assert view(server)["target"] == 3 and "real or simulated" in server.log()
            server.stop()
    server = serve("--state", state)
    succeed(server, lease(server))
    server.stop()
    assert "its machines are real" in refusal_to_serve("--state", state, "--simulate-machines")


@pytest.mark.parametrize("has_pool", [False, True])
def test_a_start_on_a_full_disk_decides_and_the_pools_say_why_they_cannot(disk, serve, has_pool):
    flags = ("--state", disk.state, "--time-scale", 10)
    server = serve(*flags, executable=disk.sluice)
    if has_pool:
        pool(server, "create", "web", "--keep", 1)
    server.stop()
    disk.fill()

    server = serve(*flags, executable=disk.sluice)
    assert is_deciding(server)
    refused = server.request("admin", "PUT", WEB + "2", {"location": "x"})
    assert refused.status == 507 and b"LedgerWriteFailed" in refused.body, refused.body
    assert "cannot write the pool ledger" in server.log()
    if has_pool:
        assert "cannot write the pool ledger" in view(server)["status"]["message"]

    disk.make_room()
    if has_pool:
        wait_until(lambda: view(server)["status"]["code"] == "HealthState/healthy")
    assert server.request("admin", "PUT", WEB + "2", {"location": "x"}).status == 201


@pytest.mark.unsanitized
def test_an_sqlite_that_is_too_old_is_named_and_not_taken_for_damage(serve, state, tmp_path):
    serve("--state", state).stop()
    (tmp_path / "old.cpp").write_text('extern "C" int sqlite3_libversion_number() { return 3036000; }')
    subprocess.run(["c++", "-shared", "-fPIC", "-o", "old.so", "old.cpp"], cwd=tmp_path, check=True)
    environment = {**os.environ, "LD_PRELOAD": str(tmp_path / "old.so")}
    assert "needs SQLite 3.37" in refusal_to_serve("--state", state, env=environment)


def test_the_build_refuses_an_sqlite_that_is_too_old(tmp_path):
    (tmp_path / "sqlite3.h").write_text('#define SQLITE_VERSION "3.36.0"\n')
    done = subprocess.run(["cmake", "-S", ROOT, "-B", tmp_path / "build", f"-DSQLite3_INCLUDE_DIR={tmp_path}"],
                          capture_output=True, text=True)
    assert done.returncode != 0 and 'at least "3.37"' in " ".join(done.stderr.split()), done.stderr


@pytest.mark.unsanitized
@pytest.mark.parametrize("sample", [None, "ledger-v1.db"])
def test_a_kill_while_the_ledger_is_made_or_converted_is_not_taken_for_damage(serve, tmp_path, sample):
    ports = [word for flag in PORT_FLAGS.values() for word in (flag, "0")]
    for write_count in itertools.count(1):
        state = tmp_path / str(write_count)
        state.mkdir()
        if sample:
            shutil.copy(ROOT / "tests/pools" / sample, state / "pools.db")
        flags = ["--state", state, "--shards", "1", "--buckets", "1000"]
        command = ["strace", "-f", "-o", os.devnull, "-e", f"inject=pwrite64:signal=KILL:when={write_count}",
                   SLUICE, "serve", *flags, *ports]
        with subprocess.Popen(command, stdout=subprocess.PIPE, start_new_session=True) as tracer:
            if tracer.stdout.readline():
                os.killpg(tracer.pid, signal.SIGKILL)
                break
        server = serve(*flags)
        assert len(call(server, "GET", "/v1/pools")["value"]) == (1 if sample else 0), write_count
        assert error_code(server, "PUT", WEB, {"location": "x"}) is None, write_count
        server.stop()
    assert write_count > 10
