"""Azure's own SDKs against `sluice emulate`, with the lines that its banner prints."""

import pytest

from emulator import AT_ONCE, VMS, WEST, run_node_sdk, run_python_sdk, with_group

SDKS = pytest.mark.parametrize("run_sdk, suffix", [(run_python_sdk, "py"), (run_node_sdk, "js")], ids=["py", "js"])


@SDKS
def test_the_life_of_vms(endpoint, tmp_path, run_sdk, suffix):
    certificate = tmp_path / "it's a \"certificate\" é.pem"
    azure = with_group(endpoint("emulate", "--time-scale", 5, "--cert-out", certificate,
                                config="[emulate]\npage_size = 2\n"))
    assert run_sdk(azure, f"vms.{suffix}") == {"left": list("bcde"), "error": "ResourceNotFound"}


@SDKS
def test_the_retry_policy_outlives_a_429(endpoint, run_sdk, suffix):
    azure = with_group(endpoint("emulate", "--time-scale", 30, config=AT_ONCE))
    azure.call("PUT", f"{VMS}/a", WEST)
    statuses = run_sdk(azure, f"throttled.{suffix}")
    assert len(statuses) >= 14 and statuses == [200] * (len(statuses) - 2) + [429, 200]


def test_the_python_lines_work_where_the_environment_names_other_certificates(endpoint):
    other = endpoint("emulate").certificate
    azure = with_group(endpoint("emulate", "--time-scale", 60, config=AT_ONCE))
    azure.call("PUT", f"{VMS}/a", WEST)
    assert run_python_sdk(azure, "throttled.py", REQUESTS_CA_BUNDLE=other, CURL_CA_BUNDLE=other)[-1] == 200


def test_groups_and_providers(endpoint):
    azure = endpoint("emulate", "--time-scale", 5, config="[emulate]\npage_size = 2\n")
    assert run_python_sdk(azure, "groups.py", service="Resource") == ["b", "c(é)"]
