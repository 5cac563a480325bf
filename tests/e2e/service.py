"""The shipped systemd unit, and the private namespaces in which tests stand in for a machine."""

import configparser
import subprocess

import pytest

import harness
from harness import ROOT


def unit_section(name, file="sluice.service"):
    unit = configparser.ConfigParser(interpolation=None, strict=False)
    unit.optionxform = str
    unit.read(ROOT / "packaging" / file)
    return unit[name]


def wrap_sluice(monkeypatch, folder, script):
    """Makes the harness run this shell script in the program's place. It finds the program in $SLUICE."""
    wrapper = folder / "wrapped-sluice"
    wrapper.write_text(f"#!/bin/sh\nset -e\nexport SLUICE='{harness.SLUICE}'\n{script}\n")
    wrapper.chmod(0o755)
    monkeypatch.setattr(harness, "SLUICE", wrapper)


def unshare(kind):
    """The start of a command line that runs a program in a new namespace of this kind, such as "--mount"."""
    command = f"unshare --map-root-user {kind}"
    if subprocess.run([*command.split(), "true"], capture_output=True).returncode != 0:
        pytest.skip("this user cannot make namespaces")
    return command
