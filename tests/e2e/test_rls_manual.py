"""docs/envoy.md gives what it shows, and the examples for Envoy and Istio fit both Envoy's protos and the server."""

import json
import re
import subprocess

import pytest
import yaml

from harness import ROOT, SLUICE, run
from harness import one_back_end  # noqa: F401 (a fixture)
from rls import keep_clear_of_end, outcomes
from shell import node_output, output_of

PAGE = (ROOT / "docs/envoy.md").read_text()
RULES = ROOT / "examples/rls"
ENVOY = yaml.safe_load((ROOT / "examples/envoy-ratelimit.yaml").read_text())
ISTIO = {part["kind"]: part for part in yaml.safe_load_all((ROOT / "examples/istio-ratelimit.yaml").read_text())}
FILTER_PATCH, HOST_PATCH = [patch["patch"]["value"] for patch in ISTIO["EnvoyFilter"]["spec"]["configPatches"]]


def without_times(text):
    return re.sub(r'(durationUntilReset":"|ends in )\d+', r"\1", text).split()


@pytest.mark.parametrize("refusals", ["charged", "free"])
def test_the_pages_commands_give_what_it_shows(serve_rls, tmp_path, refusals):
    policies, serve = re.search(r"^```sh\n(.*?)^```", PAGE, re.M | re.S)[1].splitlines()
    shown_rules = run(*policies.split()[1:], cwd=ROOT)
    assert (shown_rules.returncode, shown_rules.stderr) == (0, "") and "exports" in shown_rules.stdout
    assert serve == "sluice serve --rls-config examples/rls"
    server = serve_rls(RULES, "--rls-refusals", refusals)
    transcripts = re.findall(r"^```console\n(.*?)^```", PAGE, re.M | re.S)
    assert len(transcripts) == 3
    for transcript in transcripts:
        script = "; echo\n".join(re.findall(r"^\$ (.*)", transcript, re.M))
        script = script.replace("sluice check", f"{SLUICE} check --server {server.address['native']}")
        script = script.replace("localhost:8429", server.address["http"]).replace("curl", "curl --noproxy '*'")
        said = subprocess.run(["bash", "-c", script], capture_output=True, text=True, timeout=60, cwd=tmp_path)
        assert without_times(said.stdout) == without_times(re.sub(r"^\$ .*", "", transcript, flags=re.M)), said.stderr


def test_the_page_names_only_flags_that_exist():
    known = set(re.findall(r"--[a-z-]+", run("serve", "--help").stdout + run("check", "--help").stdout))
    named = set(re.findall(r"(?<=[` ])--[a-z][a-z-]*", PAGE))
    assert named <= known and {flag for flag in known if flag.startswith("--rls")} <= named


def test_envoys_protos_have_every_field_of_the_examples():
    messages = [
        ["envoy.config.bootstrap.v3.Bootstrap", ENVOY],
        ["envoy.extensions.filters.network.http_connection_manager.v3.HttpFilter", FILTER_PATCH],
        ["envoy.config.route.v3.VirtualHost", HOST_PATCH],
        ["envoy.config.route.v3.VirtualHost", {"rate_limits": [{"actions": [{"misspelt": {}}]}]}],
    ]
    assert node_output("rls_check_fields.js", input=json.dumps(messages)).split() == [
        "envoy.config.route.v3.VirtualHost.rate_limits.actions.misspelt"]


def envoys_request(rate_limit_filter, virtual_host, address, headers):
    """As Envoy's documentation has it: a descriptor for each list of actions, unless one of them lacks its header."""
    def entry_of(action):
        if "remote_address" in action:
            return {"key": "remote_address", "value": address}
        source = action["request_headers"]
        return {"key": source["descriptor_key"], "value": headers.get(source["header_name"])}

    lists = [list(map(entry_of, limit["actions"])) for limit in virtual_host["rate_limits"]]
    return {"domain": rate_limit_filter["typed_config"]["domain"],
            "descriptors": [{"entries": entries} for entries in lists if all(entry["value"] for entry in entries)]}


def test_the_envoy_examples_descriptors_match_the_example_rules(serve_rls, rls_client):
    manager = ENVOY["static_resources"]["listeners"][0]["filter_chains"][0]["filters"][0]["typed_config"]
    client = rls_client(serve_rls(RULES))

    def left_after(address, path, tenant=None):
        asked = envoys_request(manager["http_filters"][0], manager["route_config"]["virtual_hosts"][0], address,
                               {":path": path, "x-tenant": tenant})
        return [left if code == "OK" else code for code, left in outcomes(client.call(asked))]

    assert left_after("192.0.2.2", "/orders") == [599]
    assert left_after("192.0.2.3", "/orders", "acme") == [599, 9999, 0]
    assert [left_after("192.0.2.1", f"/export/{name}", "acme") for name in "abc"] == [
        [0, 0, 1], [0, 0, 0], [0, 0, "OVER_LIMIT"]]
    assert left_after("192.0.2.1", "/orders", "acme") == [0, 9998, 0]
    assert left_after("192.0.2.1", "/export/a", "internal") == [0, 2**32 - 1, 0]


def test_the_istio_examples_rules_flags_and_probes_work(serve_rls, rls_client, tmp_path):
    container, = ISTIO["Deployment"]["spec"]["template"]["spec"]["containers"]
    service = ISTIO["Service"]["metadata"]
    port, = ISTIO["Service"]["spec"]["ports"]
    cluster = FILTER_PATCH["typed_config"]["rate_limit_service"]["grpc_service"]["envoy_grpc"]["cluster_name"]
    assert cluster == f"outbound|{port['port']}||{service['name']}.{service['namespace']}.svc.cluster.local"
    assert container["ports"] == [{"name": port["targetPort"], "containerPort": 8081}]
    assert container["readinessProbe"]["grpc"] == {"port": 8081}

    # The pod's folders and network become this test's.
    mounts = {mount["name"]: mount["mountPath"] for mount in container["volumeMounts"]}
    command, rules_flag, folder, *flags = container["args"]
    assert (command, rules_flag, folder) == ("serve", "--rls-config", mounts["rules"])
    flags = [flag.replace(mounts["state"], str(tmp_path)) for flag in flags]
    flags = [{"0.0.0.0": "127.0.0.1", "10.0.0.0/8": "127.0.0.0/8"}.get(flag, flag) for flag in flags]
    server = serve_rls(ISTIO["ConfigMap"]["data"], *flags)

    output_of(SLUICE, *container["livenessProbe"]["exec"]["command"][1:], "--admin", server.address["admin"])
    client = rls_client(server)
    assert client.health() == "SERVING"
    asked = envoys_request(FILTER_PATCH, HOST_PATCH, "192.0.2.2", {":path": "/login?next=/"})
    keep_clear_of_end(window_s=60, seconds=5)
    assert outcomes(client.call(asked)) == [("OK", 599), ("OK", 49)]
    assert "598 left" in output_of(SLUICE, "check", "--rls", "ingress", "remote_address=192.0.2.2",
                                   "--server", server.address["native"])
