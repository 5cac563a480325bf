"""How tools/dev installs packages, with the real apt and dpkg working in a scratch root."""

import fcntl
import os
import shutil
import signal
import subprocess
from pathlib import Path

import pytest

from harness import ROOT, wait_until
from service import unshare
from shell import output_of

pytestmark = [pytest.mark.unsanitized,
              pytest.mark.skipif("bookworm" not in Path("/etc/os-release").read_text(), reason="this is not Debian 12")]

WAITING = "Waiting for another apt to finish"
FORBIDDEN = 101  # the status with which policy-rc.d keeps a service from starting

# It stays until the test lets go of the file `gate`, and then notes what policy-rc.d says.
POSTINST = """#!/bin/sh
touch "$DPKG_ROOT/configuring"
flock "$DPKG_ROOT/gate" true
"$DPKG_ROOT/usr/sbin/policy-rc.d"
echo "$DPKG_MAINTSCRIPT_PACKAGE $?" >>"$DPKG_ROOT/verdicts"
"""


class Machine:
    """An empty root whose apt offers the packages `first` and `second`. Each is a group in its tools/packages.txt."""

    def __init__(self, root):
        self.root = root
        self.policy = root / "usr/sbin/policy-rc.d"
        self.jobs = []
        for folder in ("etc/apt/apt.conf.d", "etc/apt/preferences.d", "var/lib/apt/lists", "var/cache/apt/archives",
                       "var/lib/dpkg", "var/log/apt", "usr/sbin", "tools", "offered"):
            (root / folder).mkdir(parents=True)
        (root / "var/lib/dpkg/status").touch()
        (root / "etc/apt/sources.list").write_text(f"deb [trusted=yes] copy:{root}/offered ./\n")
        (root / "apt.conf").write_text(f"""
            Dir "{root}";
            APT::Sandbox::User root;
            DPkg::Options {{ "--root={root}"; "--log={root}/var/log/dpkg.log"; "--force-script-chrootless"; }};
        """)
        shutil.copy(ROOT / "tools/dev", root / "tools")
        (root / "tools/packages.txt").write_text("first first\nsecond second\nunknown unknown\n")
        for name in ("first", "second"):
            self.build_package(name)
        (root / "offered/Packages").write_text(output_of("dpkg-scanpackages", ".", cwd=root / "offered"))

    def build_package(self, name):
        control = self.root / name / "DEBIAN"
        control.mkdir(parents=True)
        control.chmod(0o755)
        (control / "control").write_text(f"Package: {name}\nVersion: 1\nArchitecture: all\n")
        (control / "postinst").write_text(POSTINST)
        (control / "postinst").chmod(0o755)
        output_of("dpkg-deb", "--build", control.parent, self.root / "offered")

    def start_installing(self, group):
        # As root of a namespace, tools/dev does not call sudo, which would drop the variables that name this root.
        command = [*unshare("--user").split(), self.root / "tools/dev", "packages", group]
        environment = {**os.environ, "APT_CONFIG": str(self.root / "apt.conf"), "DPKG_ROOT": str(self.root)}
        with open(self.root / f"{group}.log", "w") as log:
            self.jobs.append(subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stderr=log,
                                              start_new_session=True))
        return self.jobs[-1]

    def log(self, group):
        return (self.root / f"{group}.log").read_text()

    def verdicts(self):
        return {name: int(status) for name, status in map(str.split, (self.root / "verdicts").read_text().splitlines())}


@pytest.fixture
def machine(tmp_path):
    made = Machine(tmp_path)
    yield made
    for job in made.jobs:
        if job.poll() is None:
            os.killpg(job.pid, signal.SIGKILL)
            job.wait()


@pytest.mark.parametrize("lock", ["var/lib/apt/lists/lock", "var/cache/apt/archives/lock",
                                  "var/lib/dpkg/lock-frontend"])
def test_it_waits_for_a_lock_and_says_so(machine, lock):
    with open(machine.root / lock, "w") as held:
        fcntl.lockf(held, fcntl.LOCK_EX)
        job = machine.start_installing("first")
        wait_until(lambda: f"{WAITING}. Could not get lock {machine.root / lock}" in machine.log("first"))
        # The other apt's services must start as usual.
        assert job.poll() is None and not machine.policy.exists()
    assert job.wait(60) == 0, machine.log("first")
    assert machine.verdicts() == {"first": FORBIDDEN}
    assert not machine.policy.exists()


def test_two_at_once_both_start_no_service(machine):
    with open(machine.root / "gate", "w") as gate:
        fcntl.flock(gate, fcntl.LOCK_EX)
        first = machine.start_installing("first")
        wait_until((machine.root / "configuring").exists)
        second = machine.start_installing("second")
        wait_until(lambda: WAITING in machine.log("second"))
    assert (first.wait(60), second.wait(60)) == (0, 0), machine.log("first") + machine.log("second")
    assert machine.verdicts() == {"first": FORBIDDEN, "second": FORBIDDEN}
    assert not machine.policy.exists()


def test_an_installation_that_is_ended_leaves_no_policy(machine):
    with open(machine.root / "gate", "w") as gate:
        fcntl.flock(gate, fcntl.LOCK_EX)
        job = machine.start_installing("first")
        wait_until((machine.root / "configuring").exists)
        assert machine.policy.exists()
        os.killpg(job.pid, signal.SIGTERM)
        wait_until(lambda: not machine.policy.exists())


def test_the_machines_own_policy_decides_and_stays(machine):
    machine.policy.write_text("#!/bin/sh\nexit 0\n")
    machine.policy.chmod(0o755)
    assert machine.start_installing("first").wait(60) == 0, machine.log("first")
    assert machine.verdicts() == {"first": 0}
    assert machine.policy.read_text() == "#!/bin/sh\nexit 0\n"


def test_any_other_failure_of_apt_ends_it(machine):
    assert machine.start_installing("unknown").wait(60) == 2
    assert "Unable to locate package unknown" in machine.log("unknown") and WAITING not in machine.log("unknown")
