"""`sluice check --rls` and `sluice refund --rls`, against a server and against the files."""

import json
import re
import socket
import threading

import pytest

import rls
from harness import ROOT, run
from native import HEADER, text

SHOP = """\
domain: shop
descriptors:
  - key: account
    rate_limit: {unit: day, requests_per_unit: 40, name: account-wide}
    descriptors:
      - key: path
        value: /search*
        rate_limit: {unit: day, requests_per_unit: 6}
      - key: path
        value: /export/*
        share_threshold: true
        rate_limit: {unit: day, requests_per_unit: 9, replaces: [{name: account-wide}]}
  - {key: account, value: internal, rate_limit: {unlimited: true}}
  - {key: account, value: friend}
  - key: region
    value: west
    descriptors:
      - {key: plan, shadow_mode: true, rate_limit: {unit: day, requests_per_unit: 0}}
  - {key: model, quota_mode: true, rate_limit: {unit: day, requests_per_unit: 1}}
  - {key: closed, rate_limit: {unit: day, requests_per_unit: 0, name: "\\e[2J"}}
  - {key: burst, rate_limit: {unit: minute, requests_per_unit: 1}}
"""
FILES = {"shop.yaml": SHOP, "blog.yaml": "domain: blog\ndescriptors: [{key: post}]\n"}
FROM_FILES = " (by the files alone, with nothing counted before)"


def asker(server):
    return lambda *words, command="check": run(command, "--rls", *words, "--server", server.address["native"])


def timeless(output):
    return re.sub(r" in \d+ s", " in N s", output)


def descriptors_in(done):
    return json.loads(done.stdout)["descriptors"]


@pytest.fixture
def ask_files(tmp_path):
    folder = rls.write_rules(tmp_path / "files", FILES)
    return lambda *words: run("check", "--rls-config", folder, "--rls", *words)


def test_a_check_charges_the_counter_that_envoy_does(serve_rls, rls_client):
    server = serve_rls(FILES)
    ask = asker(server)
    assert ask("shop", "account=acme", "--cost", 38).returncode == 0
    assert rls.outcomes(rls_client(server, "json").call(rls.request("shop", "account=acme"))) == [("OK", 1)]
    assert ask("shop", "account=acme", "--cost", 0).stdout.startswith("nothing changed\n  account=acme: 1 left;")
    assert ask("shop", "account=acme").returncode == 0
    done = ask("shop", "account=acme")
    assert done.returncode == 1 and timeless(done.stdout).startswith("over the limit, retry in N s\n")
    done = ask("shop", "account=acme", "--cost", 11, command="refund")
    assert done.returncode == 0 and done.stdout.startswith("refunded\n  account=acme: 10 left;")


def test_the_manuals_transcript(serve_rls):
    server = serve_rls(FILES)
    page = (ROOT / "docs/commands.md").read_text()
    steps = re.findall(r"^\$ sluice check --rls (.*)\n((?:[^$`].*\n)*)", page, re.M)
    assert steps
    for words, shown in steps:
        assert timeless(asker(server)(*words.split()).stdout) == timeless(shown)


EXPLANATIONS = [
    ("Shop account=a", "unknown_domain", "there is no domain Shop; the domains are blog, shop",
     "case matters, and the rules have the domain shop"),
    ("shop Region=west", "unknown_key",
     "entry 1 has the key Region, but at the top of shop the keys are account, region, model, closed, burst",
     "case matters, and for entry 1 the rules have region"),
    ("shop region=east plan=a", "unknown_value",
     "entry 1 has the value east, but for region at the top of shop the only value is west", None),
    ("shop account=internal path=/search", "too_long",
     "the descriptor is too long: there is nothing under account=internal (shop.yaml:13) for entry 2 to match",
     "limits are not inherited; that node's own is for a descriptor that ends after entry 1, and no wider node is "
     "tried in its place"),
    ("shop burst=1 account=a", "too_long",
     "the descriptor is too long: there is nothing under burst (shop.yaml:21) for entry 2 to match",
     "limits are not inherited; that node's own is for a descriptor that ends after entry 1, so the rest may be meant "
     "as another descriptor"),
    ("shop path=/search account=a", "unknown_key",
     "entry 1 has the key path, but at the top of shop the keys are account, region, model, closed, burst",
     "order matters, and the key of entry 2 would fit there"),
    ("shop region=west?page=2", "unknown_value",
     "entry 1 has the value west?page=2, but for region at the top of shop the only value is west",
     "a query string is part of the value, and for entry 1 the rules have west"),
    ("shop region=west", "too_short",
     "the descriptor is too short: region=west (shop.yaml:15) has no rate_limit, and under it the only key is plan",
     None),
    ("shop account=friend", "exempt", "account=friend (shop.yaml:14) has no rate_limit, which exempts it", None),
    ("shop account=b --and account=b path=/export/1", "replaced",
     "it is replaced by the rule account path=/export/* (shop.yaml:9), which descriptor 2 matches", None),
    ("shop account=Friend", "rule", None, "case matters, and for entry 1 the rules have friend"),
]


def test_the_server_and_the_files_give_the_same_reasons(serve_rls, ask_files):
    ask = asker(serve_rls(FILES))
    for words, reason, why, hint in EXPLANATIONS:
        first = descriptors_in(ask_files(*words.split(), "--json"))[0]
        assert (first["reason"], first.get("why"), first.get("hint")) == (reason, why, hint)
        done = ask(*words.split())
        assert done.returncode == 0 and all(line in done.stdout for line in (why, hint) if line)
        assert timeless(ask_files(*words.split()).stdout).replace(FROM_FILES, "") == timeless(done.stdout)


def test_json_has_the_rule_and_what_is_left(ask_files):
    answer = json.loads(ask_files("shop", "account=a", "path=/export/1", "--cost", 2, "--json").stdout)
    assert 0 < answer["descriptors"][0].pop("reset_s") <= rls.DAY_S
    assert answer == {
        "verdict": "admitted", "retry_after_ms": 0, "overall_code": "OK", "shadow": False, "from_files": True,
        "domain": "shop", "descriptors": [{
            **rls.descriptor("account=a", "path=/export/1"), "code": "OK", "reason": "rule", "remaining": 7,
            "shadowed": False, "rule": {
                "path": rls.descriptor("account=", "path=/export/*")["entries"], "place": "shop.yaml:9", "name": "",
                "unlimited": False, "requests_per_unit": 9, "unit": "DAY", "modes": ["share_threshold"]}}]}


@pytest.mark.parametrize("words, status, said", [
    ("closed=", 1, "over the limit, and waiting will not help"),
    ("account=internal", 0, "not limited, as its rule is unlimited"),
    ("region=west plan=a", 0, "over the limit, but in shadow_mode"),
    ("model=a --and model=a", 0, "model=a: over the limit;"),
    ("model=a --and model=b --cost 2", 1, "modes  quota_mode"),
])
def test_the_exit_status_follows_the_overall_code(ask_files, words, status, said):
    done = ask_files("shop", *words.split())
    assert done.returncode == status and said in done.stdout


def test_shadow_and_free_refusals_are_named(serve_rls):
    ask = asker(serve_rls(FILES, "--shadow", "--rls-refusals", "free"))
    done = ask("shop", "account=a", "--and", "closed=")
    assert done.returncode == 0
    assert done.stdout.startswith("admitted only because the server runs with --shadow; refusals are free\n"
                                  "  account=a: 40 left;")


def test_wait_sleeps_out_a_window_only_if_that_can_help(serve_rls):
    ask = asker(serve_rls(FILES, "--time-scale", 100))
    assert [ask("shop", "burst=a", "--wait", 60).returncode for _ in range(2)] == [0, 0]
    assert ask("shop", "closed=", "--wait", 3000).returncode == 1


def test_a_value_is_taken_as_it_is(ask_files):
    words = ["a=b=c", "a=two words", "a=", "[a]=[1,2]", "a=--cost", "a=caf\u00e9"]
    given = descriptors_in(ask_files("shop", *words, "--json", "z=1", "--and", *words))
    assert [each["entries"] for each in given] == [rls.descriptor(*words, "z=1")["entries"],
                                                   rls.descriptor(*words)["entries"]]


def test_no_text_can_drive_the_terminal(ask_files):
    for words in (["shop", "closed=\x1b[2J", "--and", "\x1b[2J=\n"], ["\x1b[2J", "a=b"], ["shop", "\x1b[2J"]):
        for done in (ask_files(*words), ask_files(*words, "--json")):
            assert "[2J" in done.stdout + done.stderr and "\x1b" not in done.stdout + done.stderr


@pytest.mark.parametrize("words, cause", [
    (["shop"], "KEY=VALUE"), (["", "a=b"], "DOMAIN"), (["account=a"], "DOMAIN"),
    (["shop", "account"], '"account" is not KEY=VALUE'), (["shop", "=a"], "KEY=VALUE"),
    (["shop", "a=b", "--rls", "shop", "c=d"], "--and"), (["shop", "a=b", "--region", "west"], "--region"),
    (["shop", "a=b", "--server", "127.0.0.1:1"], "either"), (["shop", "a=" + "b" * 70_000], "64 KiB"),
    (["shop", "a=b", *["--and", "a=b"] * 128], "128 descriptors"), (["shop", *["a=b"] * 1030], "1024 entries"),
], ids=lambda value: value if isinstance(value, str) else "")
def test_bad_words_name_their_cause(ask_files, words, cause):
    done = ask_files(*words)
    assert done.returncode == 2 and cause in done.stderr and not done.stdout


def test_the_files_are_read_as_a_server_reads_them(tmp_path):
    folder = rls.write_rules(tmp_path / "files", {"a.yaml": SHOP, "b.yaml": "domain: shop\ndescriptors: [{key: z}]\n"})
    words = ["check", "--rls", "shop", "z=1", "--rls-config", folder]
    done = run(*words)
    assert done.returncode == 2 and "b.yaml:1" in done.stderr
    assert "z (b.yaml:2) has no rate_limit" in run(*words, "--rls-merge-domains").stdout
    assert "goes with --rls" in run("check", "shop", "z=1", "--rls-config", folder).stderr


def test_a_server_without_rules_says_what_to_do(serve):
    server = serve()
    done = asker(server)("shop", "a=b", "--on-silence", "admit")
    assert done.returncode == 2 and "started without --rls-config" in done.stderr
    assert "one --server" in asker(server)("shop", "a=b", "--server", server.address["http"]).stderr


def test_a_server_from_before_the_frame_is_called_too_old():
    def refuse(listener):
        with listener.accept()[0] as client:
            request_id = HEADER.unpack_from(client.recv(4096))[4]
            body = b"\4\0" + text("unknown frame type")
            client.sendall(HEADER.pack(b"SL", 1, 255, HEADER.size + len(body), request_id, 0, 0) + body)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        threading.Thread(target=refuse, args=[listener], daemon=True).start()
        done = run("check", "--rls", "shop", "a=b", "--server", f"127.0.0.1:{listener.getsockname()[1]}")
    assert done.returncode == 2 and "too old for --rls" in done.stderr


def test_a_server_that_is_down_is_an_error_unless_silence_admits():
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        words = ["check", "--rls=shop", "a=b", "--server", f"127.0.0.1:{unheard.getsockname()[1]}"]
        failed, admitted = run(*words), run(*words, "--on-silence", "admit")
    assert failed.returncode == 2 and words[-1] in failed.stderr and "sluice serve" in failed.stderr
    assert (admitted.returncode, admitted.stdout) == (0, "admitted without an answer\n")


def test_the_usual_help_shows_the_flag():
    assert all("--rls DOMAIN KEY=VALUE" in run(command, "--help").stdout for command in ("check", "refund"))


@pytest.mark.parametrize("command, flag", [("check", "--help"), ("check", "-h"), ("refund", "--help")])
def test_help_right_after_the_flag_is_not_taken_for_the_domain(command, flag):
    done = run(command, "--rls", flag)
    assert (done.returncode, done.stdout) == (0, run(command, "--rls", "shop", "a=b", "--help").stdout)
    assert "Another descriptor of the same request" in done.stdout


def test_the_tenant_commands_say_that_they_do_not_cover_descriptors(serve_rls):
    server = serve_rls(FILES)
    for command in ("show", "block", "reset", "forget"):
        done = run("tenant", command, "account=acme", "--admin", server.address["admin"])
        assert done.returncode == 0 and "does not cover the descriptors of --rls-config" in done.stderr
