"""Lets Debian 12's Node 18 run Azure's SDK, which needs the global `crypto` that later versions have by default."""

import shutil

import pytest

from shell import output_of


@pytest.fixture(scope="session", autouse=True)
def node_with_web_crypto(tmp_path_factory):
    """The flag comes by way of PATH, because many tests give Node no other variable."""
    node = shutil.which("node")
    with pytest.MonkeyPatch.context() as patch:
        if node and output_of(node, "--version").startswith("v18."):
            wrapper = tmp_path_factory.mktemp("node") / "node"
            wrapper.write_text(f"#!/bin/sh\nexec '{node}' --experimental-global-webcrypto \"$@\"\n")
            wrapper.chmod(0o755)
            patch.setenv("PATH", str(wrapper.parent), prepend=":")
        yield
