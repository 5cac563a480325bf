"""Runs the programs that users run around Sluice: compilers, package tools, shells."""

import subprocess
from pathlib import Path


def output_of(*command, **options):
    """Runs a command that must succeed."""
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=1800, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def node_command(script, *arguments):
    """The command that runs a script of this folder, with the packages of package.json."""
    folder = Path(__file__).parent
    assert (folder / "node_modules").exists(), "run `npm install --prefix tests/e2e`, as `tools/dev test` does"
    return ["node", folder / script, *arguments]


def node_output(script, *arguments, **options):
    return output_of(*node_command(script, *arguments), **options)


def packages_owning(patterns):
    return {line.split(":")[0] for line in output_of("dpkg-query", "--search", *patterns).splitlines()}


def libraries_needed_by(program):
    return [line.split()[1] for line in output_of("objdump", "-p", program).splitlines() if "NEEDED" in line]
