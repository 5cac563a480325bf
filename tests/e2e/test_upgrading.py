"""Follows docs/upgrading.md with its own commands. The old and the new binary are both the one under test."""

import os
import re
import shutil
import sqlite3
from contextlib import closing

import pytest

import harness
from cluster import RULES, Load, decide, report_of, spent
from harness import ROOT, SLUICE, wait_until
from host import wall_clock_from
from native import Check
from pools import WEB, call, lease, pool, succeed
from shell import output_of
from tenants import listed, put

PAGE = (ROOT / "docs/upgrading.md").read_text()
CHECK_FILE, REPLACE, CHECK_RESULT, GO_BACK, STATUS, HANDOVER = (
    block.splitlines() for block in re.findall(r"^```sh\n(.*?)^```", PAGE, re.M | re.S))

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
        self.installed = root / "usr/local/bin/sluice"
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

    def follow(self, commands):
        """Returns what the commands print."""
        units = {"sudo systemctl stop sluice": self.stop, "sudo systemctl start sluice": self.start}
        return "".join((units[command]() or "") if command in units else self.run(command) for command in commands)

    def run(self, command):
        command = re.sub(r" (?=/(etc|var|usr)/)", " .", command.removeprefix("sudo "))
        assert " /" not in command, "the command would reach outside the folder"
        if command.startswith("sluice "):
            command = f"usr/local/bin/{command} --admin localhost:9429"
        if self.server:
            command = command.replace("localhost:9429", self.server.address["admin"])
        return output_of("sh", "-c", command, cwd=self.root, env={**os.environ, "no_proxy": "*"})

    def upgrade(self):
        said = self.follow(CHECK_FILE + REPLACE + CHECK_RESULT)
        assert self.running_release() == "new"
        return said

    def go_back(self, commands=GO_BACK):
        self.follow(commands + CHECK_RESULT[:1])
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
    released, backup = files_in(machine.state), machine.root / "var/backups/sluice"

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
    machine.go_back()
    assert books() == changed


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
    for follower in followers:
        follower.go_back([command for command in GO_BACK if " cp " not in command])
    for node in cluster.settle():
        assert_kept_by(node)
