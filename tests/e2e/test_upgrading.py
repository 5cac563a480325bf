"""Follows docs/upgrading.md with its own commands. The old and the new binary are both the one under test."""

import os
import re
import shutil
import sqlite3
import subprocess
import tempfile
from contextlib import closing

import pytest

import harness
from cluster import RULES, Load, decide, report_of, spent
from harness import ROOT, SLUICE, refusal_to_serve, run, wait_until
from host import wall_clock_from
from native import Check
from pools import WEB, call, lease, pool, succeed
from tenants import listed, put

PAGE = (ROOT / "docs/upgrading.md").read_text()
COMPARE_FORMATS, CHECK_FILE, REPLACE, CHECK_RESULT, SWAP_BINARY, RESTORE, STATUS, HANDOVER, VERSION = re.findall(
    r"^```sh\n(.*?)^```", PAGE, re.M | re.S)
START_EMPTY = re.sub(r"sudo (ls|cp) .*\n", "", RESTORE)
SEEDED = re.search(r"`(etcd had no pools.*?)`", PAGE)[1]

# `systemctl` asks the test to act, and waits until it has.
STAND_INS = """
sudo() { "$@"; }
systemctl() { echo "systemctl $*"; read -r; }
sluice() { usr/local/bin/sluice "$@" --admin localhost:9429; }
"""

# The limit under which tests/state/samples/1/bloated was written. The subscription "s" has spent 5 tokens there.
SAMPLE_CAPACITY = 100_000_001
SAMPLE_RULES = f"""
azure_catalogue = false
[policy.p]
period = "24h"
subscription = {{ refill = 3334, capacity = {SAMPLE_CAPACITY} }}
[plan.pro]
[plan.tiny]
"""


class Machine:
    """A folder that stands for a machine's root. `start(*flags, config=TOML)` and `stop(server)` stand for systemd."""

    def __init__(self, root, config, start, stop):
        self.root, self.start_server, self.stop_server, self.server = root, start, stop, None
        self.config, self.state = root / "etc/sluice/sluice.toml", root / "var/lib/sluice"
        self.installed, self.backup = root / "usr/local/bin/sluice", root / "var/backups/sluice"
        for folder in ("etc/sluice", "var/lib/private/sluice", "var/backups", "usr/local/bin", "old", "new"):
            (root / folder).mkdir(parents=True)
        self.state.symlink_to("private/sluice")  # as systemd makes it for a dynamic user
        self.config.write_text(config)
        for release in ("old", "new"):
            (root / release / "sluice").write_text(f"#!/bin/sh\nexport RELEASE={release}\nexec '{SLUICE}' \"$@\"\n")
            (root / release / "sluice").chmod(0o755)
        shutil.copy(root / "old/sluice", self.installed)

    def start(self):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(harness, "SLUICE", self.installed)
            self.server = self.start_server(
                "--state", self.state, "--live-state", self.root / "live", config=self.config.read_text())

    def stop(self):
        if self.server:
            self.stop_server(self.server)
        self.server = None

    def running_release(self):
        with open(f"/proc/{self.server.process.pid}/environ") as variables:
            return re.search(r"\bRELEASE=(old|new)\0", variables.read())[1]

    def attempt(self, block):
        """Gives a block of the page to bash as a whole. Returns its exit status and what it printed."""
        script = re.sub(r" (?=/(etc|var|usr)/)", " .", block)
        assert " /" not in script, "the commands would reach outside the folder"
        admin = self.server.address["admin"] if self.server else "unix:no-server"
        steps = {"stop": [self.stop], "start": [self.start], "restart": [self.stop, self.start]}
        printed = ""
        with subprocess.Popen(["bash", "-c", (STAND_INS + script).replace("localhost:9429", admin)], cwd=self.root,
                              env={**os.environ, "no_proxy": "*"}, text=True, stdin=subprocess.PIPE,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as shell:
            for line in shell.stdout:
                printed += line
                if asked := re.fullmatch(r"systemctl (\w+) sluice\n", line):
                    for step in steps[asked[1]]:
                        step()
                    print(file=shell.stdin, flush=True)
        return shell.returncode, printed

    def follow(self, *blocks):
        """Returns what the blocks print. Each must succeed."""
        printed = ""
        for block in blocks:
            status, output = self.attempt(block)
            assert status == 0, output
            printed += output
        return printed

    def upgrade(self):
        if self.backup.exists():  # the page says to rename an earlier one
            self.backup.rename(tempfile.mkdtemp(dir=self.backup.parent))
        said = self.follow(CHECK_FILE, REPLACE, CHECK_RESULT)
        assert self.running_release() == "new"
        return said

    def go_back(self, block=RESTORE):
        self.follow(block, CHECK_RESULT.split("&&")[0])
        assert self.running_release() == "old"


def claim(server, key, scale_set=WEB):
    return call(server, "POST", scale_set + "/claim", headers={"Idempotency-Key": key})["machine"]


def machines_in_use(server, scale_set=WEB):
    return {instance["machine"] for instance in call(server, "GET", scale_set + "/virtualMachines")["value"]}


def files_in(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def ledger_version(folder):
    with closing(sqlite3.connect(f"file:{folder}/pools.db?immutable=1", uri=True)) as ledger:
        return ledger.execute("PRAGMA user_version").fetchone()[0]


@pytest.mark.unsanitized
def test_one_node_goes_from_released_files_to_this_release_and_back(serve, tmp_path):
    (tmp_path / "clock").write_text("2027-01-15 08:00:00")  # when the sample was written, so that nothing has refilled

    def start(*flags, config):
        return serve(*flags, config=config, env=wall_clock_from(tmp_path / "clock"))

    machine = Machine(tmp_path / "node", SAMPLE_RULES, start, harness.Server.stop)
    for sample in ("1/bloated", "tenants/1"):
        shutil.copytree(ROOT / "tests/state/samples" / sample, machine.state, dirs_exist_ok=True)
    shutil.copy(ROOT / "tests/pools/ledger-v1.db", machine.state / "pools.db")
    released, backup = files_in(machine.state), machine.backup / "state"

    said = machine.upgrade()
    assert files_in(backup) == released
    (kept,) = call(machine.server, "GET", "/v1/pools")["value"]
    assert "2001:db8::/64" in said and kept["pool"]["name"] in said
    scale_set = kept["pool"]["properties"]["attachedVirtualMachineScaleSetId"]

    def books():
        server = machine.server
        blocked = {name for name, (_, is_blocked, _) in listed(server).items() if is_blocked}
        return spent(server, "p", "s", SAMPLE_CAPACITY), blocked, machines_in_use(server, scale_set)

    def change(name):
        decide(machine.server, Check("p", "s", cost=10))
        put(machine.server, name, blocked=True)
        return claim(machine.server, name, scale_set)

    assert books() == (5, {"2001:db8::/64"}, {"web-1"})
    claimed = change("spam")
    changed = (15, {"2001:db8::/64", "spam"}, {"web-1", claimed})

    # This time there is a server to stop, and its latest charges are in the live folder.
    machine.upgrade()
    assert books() == changed and ledger_version(backup) == 3
    assert (backup / "buckets.limits").read_bytes()[8] == 3  # the version follows a magic number of 8 bytes
    change("forgotten")
    latest = books()
    machine.go_back(SWAP_BINARY)
    assert books() == latest
    machine.go_back()
    assert books() == changed
    machine.stop()
    (replaced,) = machine.backup.parent.glob("sluice-replaced.*")
    machine.state = replaced
    machine.start()
    assert books() == latest


def test_a_mistaken_step_loses_neither_the_state_nor_the_backup(serve, tmp_path):
    machine = Machine(tmp_path / "node", RULES, serve, harness.Server.stop)
    machine.start()
    decide(machine.server, Check("few", "s", cost=2))

    def assert_refused(block, cause):
        server = machine.server
        status, printed = machine.attempt(block)
        assert status != 0 and cause in printed
        assert machine.server is server and spent(server, "few", "s", 3) == 2

    assert_refused(RESTORE, "buckets.table")
    machine.upgrade()
    backed_up = files_in(machine.backup / "state")
    assert_refused(REPLACE, "mkdir")
    assert files_in(machine.backup / "state") == backed_up
    (machine.root / "old/sluice").unlink()
    assert_refused(RESTORE, "old/sluice")


def test_the_checks_before_and_after_tell_what_the_page_says(serve, tmp_path):
    machine = Machine(tmp_path / "node", RULES, serve, harness.Server.stop)
    listed_formats = re.findall(r"^\| `([\w-]+)` \| (\d+) \|", PAGE, re.M)
    assert run("formats").stdout == "".join(f"{name} {version}\n" for name, version in listed_formats)
    assert machine.follow(COMPARE_FORMATS) == "no format changes\n"
    machine.start()
    assert re.match(re.escape(run("--version").stdout.strip()) + r" on \w+, up ", machine.follow(VERSION))

    machine.config.write_text('[server]\nbind = "0.0.0.0"\n')
    machine.follow(CHECK_FILE)
    assert "allow" in refusal_to_serve("--config", machine.config)

    (machine.root / "old/sluice").write_text(f"#!/bin/sh\n'{SLUICE}' formats | sed 's/^pools .*/pools 1/'\n")
    status, printed = machine.attempt(COMPARE_FORMATS)
    assert status != 0 and "< pools 1" in printed and "no format changes" not in printed


def test_a_cluster_is_replaced_node_by_node_under_traffic_and_taken_back(cluster, tmp_path):
    machines = [Machine(tmp_path / name, RULES, cluster.add, cluster.stop) for name in "abc"]
    for machine in machines:
        machine.start()
    nodes = cluster.settle()
    leader, *followers = sorted(machines, key=lambda machine: nodes.index(machine.server))
    pool(leader.server, "create", "web", "--keep", 5)
    succeed(leader.server, lease(leader.server))
    claimed = []

    def replace(machine, steps):
        cluster.settle()
        wait_until(lambda: sorted(re.findall(" (held|whole)(?= )", machine.follow(STATUS))) == ["held"] + ["whole"] * 3)
        name = f"step{len(claimed)}"
        decide(machine.server, Check("few", name, cost=3))
        put(machine.server, name, plan="pro")
        claimed.append(claim(machine.server, name))
        load.targets.remove(machine.server)
        load.wait_for(2)
        steps(machine)
        load.targets.append(machine.server)
        load.wait_for(10)

    def assert_kept_by(server):
        names = [f"step{number}" for number in range(len(claimed))]
        assert listed(server) == dict.fromkeys(names, ("pro", False, False))
        assert [spent(server, "few", name, 5) for name in names] == [3] * len(names)
        assert sorted(machines_in_use(server)) == sorted(claimed)

    with Load(nodes, 1) as load:
        replace(followers[0], Machine.upgrade)
        replace(followers[0], Machine.go_back)
        for follower in followers:
            replace(follower, Machine.upgrade)
        assert report_of(leader.server)["role"] == "leader"
        leader.follow(HANDOVER)
        assert report_of(leader.server)["role"] == "follower"
        wait_until(lambda: any("this node leads" in follower.server.log() for follower in followers))
        replace(leader, Machine.upgrade)
        replace(leader, lambda machine: machine.go_back(SWAP_BINARY))
        replace(leader, Machine.upgrade)
    assert load.failures == []
    for machine in machines:
        assert spent(machine.server) == len(load.admitted_at)
        assert_kept_by(machine.server)

    decide(leader.server, Check("few", "step0", cost=1))
    put(leader.server, "forgotten", blocked=True)
    claim(leader.server, "forgotten")
    for machine in (leader, *followers):
        machine.stop()
        machine.config.write_text(RULES + '[server]\ncluster = "sluice-2"\n')
    leader.go_back()
    assert "The cluster sluice-2 " in leader.follow(STATUS)
    wait_until(lambda: SEEDED in leader.server.log() and SEEDED.replace("pools", "tenants") in leader.server.log())
    for follower in followers:
        follower.go_back(START_EMPTY)
    for node in cluster.settle():
        assert_kept_by(node)

    # Under a name that was used before, etcd's tenants stay, and the log lacks the line that the page asks for.
    put(leader.server, "later", blocked=True)
    for machine in machines:
        machine.stop()
    leader.go_back()
    assert "later" in listed(leader.server) and "etcd had no" not in leader.server.log()
