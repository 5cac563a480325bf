import re

from harness import ROOT, run


def rows(output):
    return [re.split(r"  +", line) for line in output.splitlines()]


def test_without_a_file_it_prints_the_catalogue():
    result = run("policies")
    assert result.returncode == 0
    assert result.stdout.startswith("Policies: 15. Routes: 87.")
    assert ["UpdateVM", "12 (+4)", "1,500 (+500)", "1m", "stepped, ignore_case"] in rows(result.stdout)
    assert result.stdout.count("/subscriptions/{subscription}/") == 87


def test_it_prints_the_samples_policy_override_and_route():
    printed = rows(run("policies", "--config", ROOT / "examples/sluice.toml").stdout)
    assert ["search", "12 (+4)", "1,500 (+500)", "1m", "stepped"] in printed
    assert ["search", "12 (+4)", "4,500 (+1,500)", "example-tenant"] in printed
    assert ["search", "1", "{tenant}", "{index}", "GET,HEAD", "/tenants/{tenant}/indexes/{index}/**"] in printed


def test_every_example_in_the_manual_and_the_samples_commented_keys_are_valid(tmp_path):
    sample = re.sub(r"^# (\w+ = )", r"\1", (ROOT / "examples/sluice.toml").read_text(), flags=re.M)
    examples = re.findall(r"```toml\n(.*?)```", (ROOT / "docs/configuration.md").read_text(), re.S)
    assert examples and "\nhttp_port" in sample
    for text in [sample, *examples]:
        (tmp_path / "a.toml").write_text(text)
        assert run("policies", "--config", tmp_path / "a.toml").stderr == ""


def test_the_manual_has_every_key(tmp_path):
    manual = (ROOT / "docs/configuration.md").read_text()
    for table in ["", "[policy.p]", "[policy.p.resource]", "[[route]]", "[[override]]", "[server]", "[pools.prices]",
                  "[emulate]", "[proxy]", "[[caller]]"]:
        (tmp_path / "a.toml").write_text(f"{table}\nunknown = 1\n")
        keys = run("policies", "--config", tmp_path / "a.toml").stderr.split(" takes ")[1].strip().split(", ")
        assert [key for key in keys if not re.search(rf"`\[*{key}\b", manual)] == []


def test_an_invalid_or_missing_file_gets_one_line_and_status_2(tmp_path):
    (tmp_path / "a.toml").write_text("[policy.p]\nsubscription = { refill = 1, capacity = 0 }\n")
    for name, error in [("a.toml", "a.toml:2: capacity must be a whole number from 1 to 1,000,000,000"),
                        ("b.toml", "b.toml: No such file or directory")]:
        result = run("policies", "--config", name, cwd=tmp_path)
        assert (result.returncode, result.stdout, result.stderr) == (2, "", f"sluice: {error}\n")
