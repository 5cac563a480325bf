"""The README's examples give what it shows, and the manual's links lead somewhere."""

import re
import subprocess

import pytest

from harness import ROOT, SLUICE

README = (ROOT / "README.md").read_text()
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")]


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```", README, re.M | re.S)


def without_waits(text):
    return re.sub(r"(retry in|Retry-After:) [\d.]+", r"\1", text)


def follow(transcript, server):
    steps = re.findall(r"^\$ (.*)\n((?:[^$].*\n)*)", transcript, re.M)
    assert steps
    for command, shown in steps:
        command = command.replace("build/sluice check", f"{SLUICE} check --server {server.address['native']}")
        command = command.replace("localhost:8429", server.address["http"]).replace("curl", "curl --noproxy '*'")
        said = subprocess.run(command, shell=True, capture_output=True, text=True, timeout=60)
        assert without_waits(said.stdout) == without_waits(shown), said.stderr


def test_the_first_transcript(serve):
    follow(blocks("console")[0], serve())


def test_the_configuration_and_its_transcript(serve):
    (configuration,), (_, transcript) = blocks("toml"), blocks("console")
    follow(transcript, serve(config=configuration))


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors_of(target)), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    assert [page.name for page in ROOT.glob("docs/*.md") if f"(docs/{page.name})" not in README] == []
