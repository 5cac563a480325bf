"""What the tests of `sluice emulate` share: paths, polling, and the stock SDKs pointed at it as its banner says."""

import importlib.util
import json
import os
import re
import shlex
import sys
import textwrap
from pathlib import Path

import pytest

from harness import wait_until
from shell import output_of

FOLDER = Path(__file__).parent
GROUP = "/subscriptions/sub/resourceGroups/group"
VMS = f"{GROUP}/providers/Microsoft.Compute/virtualMachines"
AT_ONCE = '[emulate]\noperation_time = "0s"\n'
WEST = {"location": "westus"}


def with_group(azure):
    assert azure.call("PUT", GROUP, WEST).status == 201
    return azure


def finished(azure, response):
    """The status of the operation that `response` started, once it has ended."""
    link = response.getheader("Azure-AsyncOperation")
    assert link, (response.status, response.body)
    answers = []

    def has_ended():
        answers.append(azure.call("GET", link))
        return answers[-1].status != 429 and answers[-1].json["status"] != "InProgress"

    wait_until(has_ended)
    return answers[-1].json


def remaining(response):
    """The tokens left, by bucket: {"UpdateVMResource": 11, ...}."""
    header = response.getheader("x-ms-ratelimit-remaining-resource", "")
    return {bucket: int(count) for bucket, count in re.findall(r"Microsoft\.Compute/(\w+);(\d+)", header)}


def banner_lines(azure, language):
    """The heading of that language's part of the banner, and its code."""
    heading, code = re.search(rf"^({language}.*):\n((?:  .*\n)+)", azure.banner, re.M).groups()
    return heading, textwrap.dedent(code)


def run_python_program(lines, **environment):
    """Runs lines that need Azure's SDK. Returns the JSON that they print."""
    if not importlib.util.find_spec("azure") or not importlib.util.find_spec("azure.mgmt.compute"):
        pytest.skip("Debian's python3-azure is not installed")
    program = "\n".join(lines)
    return json.loads(output_of(sys.executable, "-c", program, env={"PATH": os.environ["PATH"], **environment}))


def run_python_sdk(azure, script, service="Compute", **environment):
    """Runs the banner's lines and then main(client) of a script in sdk/."""
    return run_python_program([
        "import runpy", f"from azure.mgmt.{service.lower()} import {service}ManagementClient",
        "subscription = 'sub'", banner_lines(azure, "Python")[1].replace("Compute", service),
        f"runpy.run_path({str(FOLDER / 'sdk' / script)!r})['main'](client)"], **environment)


def run_node_sdk(azure, script):
    """The same for Node. The script's default export takes the client."""
    assert (FOLDER / "node_modules").exists(), "run `npm install --prefix tests/e2e`, as `tools/dev test` does"
    heading, code = banner_lines(azure, "Node")
    name, value = shlex.split(re.fullmatch("Node, with (.*) in its environment", heading)[1])[0].split("=", 1)
    program = "\n".join([
        'import { ComputeManagementClient } from "@azure/arm-compute";', f'import main from "./sdk/{script}";',
        'const subscription = "sub";', code, "await main(client);"])
    environment = {"PATH": os.environ["PATH"], name: value}
    return json.loads(output_of("node", "--input-type=module", "-e", program, cwd=FOLDER, env=environment))
