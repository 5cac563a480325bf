"""The README and the five-minute paths give what they show, and the manual's contents and links are whole."""

import importlib.util
import json
import re
import shutil

import pytest

from harness import ROOT, pause, wait_until
from host import wall_clock_from
from shell import output_of
from walkthrough import LANGUAGES, OutputDiffers, Walkthrough, page_in

pytestmark = pytest.mark.unsanitized  # other tests take the same paths through the server

DOCS = ROOT / "docs"
PAGES = [*ROOT.glob("*.md"), *DOCS.glob("*.md")]


@pytest.fixture
def reader(tmp_path):
    with Walkthrough(tmp_path) as walkthrough:
        yield walkthrough


@pytest.fixture(params=LANGUAGES)
def language(request):
    if request.param == "Go" and not shutil.which("go"):
        pytest.skip("Debian's golang-go is not installed")
    return request.param


def section(page, heading):
    return page.read_text().split(f"# {heading}\n")[1].split("\n#")[0]


def test_the_readmes_transcript(reader):
    reader.start("sluice serve")  # as `tools/dev run` does
    reader.follow((ROOT / "README.md").read_text().split("With the server running")[1])


def test_the_route_of_the_page_on_integrations(reader):
    reader.follow(section(DOCS / "integrations.md", "Routes"))


def test_the_proxy_takes_the_callers_of_its_page(reader):
    reader.save("callers.toml", re.search(r"```toml\n(.*?)```", section(DOCS / "proxy.md", "Callers"), re.S)[1])
    reader.start("sluice proxy --upstream https://127.0.0.1:1 --config callers.toml")
    assert "0 waiting" in reader.run("sluice stats --admin 127.0.0.1:8444").stdout


def test_guarding_an_api(reader, language, capfd):
    page, _ = page_in(language, "start-api.md").split("Stop Sluice with Ctrl-C")
    # On a busy machine an answer can take over a second, and the request would pass. The next test keeps the timeout.
    patient, count = re.subn(r"(timeout=|timeout\(|Timeout: )(?=1|time\.Second)", r"\g<1>60 * ", page)
    assert count == 1
    reader.follow(patient)
    assert "Sluice" not in capfd.readouterr().err

    reader.save("sluice.toml", "")  # as if --config had been forgotten
    assert reader.run("sluice reload --admin 127.0.0.1:9429").returncode == 0
    reader.compare("curl -s -w ' %{http_code}' 127.0.0.1:3000", "refused 400", varying="^$")
    assert re.search("Sluice rejected the check itself: .*unknown policy", capfd.readouterr().err)


def test_a_guarded_api_goes_on_without_sluice(reader, language):
    page = page_in(language, "start-api.md")
    setting_up, _ = page.split("## 3. See the 429")
    _, without_sluice = page.split("Stop Sluice with Ctrl-C")
    reader.follow(setting_up + "```console\n$ sluice check api acme --cost 3 --timeout 60 > /dev/null\n```\n")
    pause(reader.server.process)  # only the code's timeout gets past a silent server
    try:
        reader.follow(without_sluice)
    finally:
        reader.server.kill()
    reader.follow(without_sluice)


def test_answering_envoy(reader):
    reader.save("clock", "2027-01-15 22:59:55")  # so that the day's window cannot end during the test
    reader.server_environment = wall_clock_from(reader.folder / "clock")
    reader.follow((DOCS / "start-envoy.md").read_text())


def test_calling_azure(tmp_path_factory, language):
    if language == "Python" and not (importlib.util.find_spec("azure") and importlib.util.find_spec("azure.mgmt")):
        pytest.skip("Debian's python3-azure is not installed")
    page = page_in(language, "start-azure.md")
    # If the bucket refills before the thirteenth call, the page says to start again with a slower clock.
    for scale in (20, 5, 1):
        try:
            with Walkthrough(tmp_path_factory.mktemp("azure")) as reader:
                return reader.follow(page.replace("--time-scale 20", f"--time-scale {scale}"))
        except OutputDiffers as difference:
            if not (difference.command.endswith(":8443 one") and difference.printed.split() == ["202"] * 14):
                raise
    pytest.fail("the emulator never refused a restart")


def test_keeping_machines_ready(reader, language):
    provisioner = reader.folder / "process_provisioner.py"
    shutil.copyfile(ROOT / "examples" / provisioner.name, provisioner)  # without its execute bit
    machines = reader.folder / ".cache/sluice-machines"

    @reader.callback
    def delete_the_machines_that_a_failure_left():
        for machine in machines.glob("*"):
            output_of(provisioner, input=json.dumps({"action": "delete", "machine": machine.name}),
                      env=reader.environment)

    using, cleaning = page_in(language, "start-pools.md").split("## 5. Clean up")
    # Either of the first two machines may be ready first, and the last column is the cost so far.
    reader.follow(using, varying=r'web-[12]\b|(?<="pid":)\d+|\d\.\d\d(?=\n)')
    claim, = re.findall(r"^\$ (.* job-1)$", using, re.M)
    source, address = reader.run(claim).stdout.split()
    assert reader.run(claim).stdout.split() == [source, address]
    assert re.fullmatch(r"hello from web-[12]\n", reader.run(f"curl -s {address}").stdout)
    reader.follow(cleaning)
    wait_until(lambda: not any(machines.iterdir()))
    reader.server.stop()
    failed = reader.run(claim)
    assert failed.returncode != 0 and failed.stdout == ""


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w\- ]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists() and (not anchor or anchor in anchors_of(target)), f"{path}#{anchor}"


def test_the_contents_list_every_page_once():
    listed = re.findall(r"^\| \[.*?\]\(([\w-]+\.md)\)", (DOCS / "README.md").read_text(), re.M)
    assert sorted([*listed, "README.md"]) == sorted(page.name for page in DOCS.glob("*.md"))
