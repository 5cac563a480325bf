"""The server for people who call Azure: behind nginx in front of their own stub, and pacing a script."""

import json
import os

from harness import free_port, run
from proxies import Proxy
from shell import node_output, output_of

VM = "/subscriptions/my-subscription/resourceGroups/my-group/providers/Microsoft.Compute/virtualMachines/my-vm"


def test_the_sdk_gets_our_429_then_waits_and_succeeds(serve, tmp_path):
    server = serve("--time-scale", "20")
    output_of("openssl", "req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes",
              "-days", "30", "-subj", "/CN=sluice-test", "-addext", "subjectAltName=IP:127.0.0.1",
              "-keyout", "key.pem", "-out", "cert.pem", cwd=tmp_path)
    address = f"127.0.0.1:{free_port()}"
    environment = {"PATH": os.environ["PATH"], "NODE_EXTRA_CA_CERTS": tmp_path / "cert.pem"}
    with Proxy("nginx", server, tmp_path, [("# listen 127.0.0.1:8443", f"listen {address}")]) as proxy:
        result = json.loads(node_output("azure_sdk.js", f"https://{address}", 17, env=environment))
    assert result["names"] == ["from-the-api"] * 17
    assert [(method, target.split("?")[0]) for method, target, _ in proxy.api.seen] == [("PATCH", VM)] * 17

    # Twelve fit at once and four more every three seconds, so a slow machine may be refused later, or only once.
    statuses = [answer["status"] for answer in result["answers"]]
    refused_at = statuses.index(429)
    assert refused_at >= 12 and statuses[refused_at + 1] == 200
    refusal = result["answers"][refused_at]
    assert 1 <= int(refusal["headers"]["retry-after"]) <= 3
    assert "Microsoft.Compute/UpdateVMResource;0" in refusal["headers"]["x-ms-ratelimit-remaining-resource"]
    assert json.loads(refusal["body"])["error"]["details"][0]["target"] == "UpdateVMResource"
    assert server.stats()["throttled"] == statuses.count(429)


def test_check_paces_a_script_by_url(serve):
    server = serve("--time-scale", "30")
    check = ["check", "--url", "PATCH", f"https://management.azure.com{VM}?api-version=2024-07-01", "--cost", "12",
             "--server", server.address["native"]]
    assert "UpdateVM" in run(*check).stdout
    assert run(*check).returncode == 1
    assert run(*check, "--wait", "60").returncode == 0
    assert server.stats()["admitted"] == 2
