"""The limits of control groups. The server sees made-up ones, in a private mount namespace."""

import os
import subprocess

import pytest

import harness
from service import unshare, wrap_sluice

pytestmark = pytest.mark.unsanitized

UNIT = "system.slice/sluice.service"
VERSION_2 = f"0::/{UNIT}\n"
VERSION_1 = f"5:cpuset:/\n4:memory:/{UNIT}\n3:cpuacct,cpu:/{UNIT}\n1:name=systemd:/{UNIT}\n0::/{UNIT}\n"
IN_DOCKER = "4:memory:/docker/0a:1b/app\n3:cpu,cpuacct:/docker/0a:1b/app\n"
NO_LIMIT_1 = 9223372036854771712
MB = 1_000_000


def first_line_of_serve(*flags):
    """The start of the banner, or the refusal."""
    ports = [word for flag in harness.PORT_FLAGS.values() for word in (flag, "0")]
    with subprocess.Popen([harness.SLUICE, "serve", "--io", "epoll", *ports, *map(str, flags)], text=True,
                          stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as server:
        try:
            return next(line for line in server.stdout if "[warning]" not in line)
        finally:
            server.kill()


@pytest.fixture
def confine(monkeypatch, tmp_path):
    """confine(memberships, files) sets what the server finds in /proc/self/cgroup and under /sys/fs/cgroup."""
    def start(memberships, files):
        (tmp_path / "memberships").write_text(memberships)
        (tmp_path / "groups").mkdir()
        for name, text in files.items():
            path = tmp_path / "groups" / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(f"{text}\n")
        wrap_sluice(monkeypatch, tmp_path, f"""exec {unshare("--mount")} sh -ec '
            mount -n --bind {tmp_path}/groups /sys/fs/cgroup
            mount -n --bind {tmp_path}/memberships /proc/$$/cgroup
            exec "$SLUICE" "$@"' sh "$@" """)

    return start


@pytest.mark.parametrize("memberships, files, tightest", [
    (VERSION_2, {f"{UNIT}/memory.max": 50 * MB, "system.slice/memory.max": 900 * MB}, f"/{UNIT}"),
    (VERSION_2, {f"{UNIT}/memory.max": "max", "system.slice/memory.max": 50 * MB}, "/system.slice"),
    (VERSION_2, {f"{UNIT}/memory.max": 200 * MB, "system.slice/memory.max": 900 * MB,
                 "system.slice/memory.stat": f"anon_thp 0\nanon {850 * MB}\nfile {40 * MB}"}, "/system.slice"),
    ("0::/\n", {"memory.max": 50 * MB}, ""),
    (VERSION_1, {f"memory/{UNIT}/memory.limit_in_bytes": 50 * MB, "memory/memory.limit_in_bytes": NO_LIMIT_1},
     f"/memory/{UNIT}"),
    (VERSION_1, {f"memory/{UNIT}/memory.limit_in_bytes": NO_LIMIT_1,
                 "memory/system.slice/memory.limit_in_bytes": 900 * MB,
                 "memory/system.slice/memory.stat": f"rss 0\ntotal_rss {850 * MB}"}, "/memory/system.slice"),
    (IN_DOCKER, {"memory/memory.limit_in_bytes": 50 * MB}, "/memory"),
    (IN_DOCKER, {"memory/app/memory.limit_in_bytes": 50 * MB}, "/memory/app"),
    (IN_DOCKER, {"memory/memory.limit_in_bytes": NO_LIMIT_1,
                 "memory/memory.stat": f"hierarchical_memory_limit {50 * MB}"}, "/memory"),
])
def test_a_table_must_fit_the_tightest_memory_limit(confine, tmp_path, memberships, files, tightest):
    confine(memberships, files)
    for flags in ([], ["--state", tmp_path / "state"]):
        message = first_line_of_serve("--buckets", 4_000_000, *flags)
        assert f"memory limit of /sys/fs/cgroup{tightest}, which leaves 50 MB" in message
    assert "room for 1,000,000 buckets" in first_line_of_serve("--buckets", 1_000_000)


def quota_1(group, quota_us, period_us=100_000):
    return {f"cpu/{group}/cpu.cfs_quota_us": quota_us, f"cpu/{group}/cpu.cfs_period_us": period_us}


@pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="a quota of one CPU changes nothing here")
@pytest.mark.parametrize("memberships, files, cpus", [
    (VERSION_2, {f"{UNIT}/cpu.max": "50000 100000"}, 1),
    (VERSION_2, {f"{UNIT}/cpu.max": "max 100000", "system.slice/cpu.max": "100000 100000"}, 1),
    (VERSION_2, {f"{UNIT}/cpu.max": "100001 100000", "system.slice/cpu.max": "5 0"}, 2),
    (VERSION_1, quota_1(UNIT, 50_000), 1),
    (VERSION_1, quota_1(UNIT, -1) | quota_1("system.slice", 200_000, 200_000), 1),
    (VERSION_1, quota_1(UNIT, 150_000) | quota_1(".", -1), 2),
    (IN_DOCKER, quota_1(".", 100_000), 1),
    ("", {}, 8),
])
def test_the_shards_follow_the_tightest_cpu_quota(confine, memberships, files, cpus):
    confine(memberships, files)
    assert f": {min(cpus, len(os.sched_getaffinity(0)))} shard" in first_line_of_serve("--buckets", 1000)
