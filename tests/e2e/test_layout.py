"""The build enforces which folders may include which."""

import json
import shlex
import subprocess

import pytest

from harness import BUILD, ROOT

pytestmark = pytest.mark.unsanitized

LAYERS = ["tables", "engine", "io", "tools"]
LIBRARIES = [path.parent.relative_to(ROOT) for layer in LAYERS for path in (ROOT / layer).rglob("CMakeLists.txt")
             if "sluice_library(" in path.read_text()]


@pytest.fixture(scope="module")
def can_include():
    """For each library, the libraries whose headers its own compiler command finds."""
    commands = json.loads((BUILD / "compile_commands.json").read_text())
    probe = "".join(f'#if __has_include("{header.relative_to(ROOT)}")\n"{library}"\n#endif\n'
                    for library in LIBRARIES for header in (ROOT / library).rglob("*.h"))
    found = {}
    for library in LIBRARIES:
        entry = next(each for each in commands if f" -o {library}/CMakeFiles/" in each["command"])
        words = shlex.split(entry["command"])
        said = subprocess.run([*words[:words.index("-o")], "-E", "-P", "-x", "c++", "-"], input=probe,
                              cwd=entry["directory"], capture_output=True, text=True, check=True)
        found[str(library)] = {word.strip('"') for word in said.stdout.split()}
    return found


def test_includes_between_libraries_point_one_way(can_include):
    for library, others in can_include.items():
        assert library in others
        for other in others - {library}:
            assert library not in can_include[other], f"{library} and {other} can include each other"
            assert LAYERS.index(other.split("/")[0]) <= LAYERS.index(library.split("/")[0])


def test_a_folder_of_io_sees_only_what_it_declares(can_include):
    assert can_include["io/loop"] == {"io/loop", "io/net", "io/base", "tables"}
    assert not can_include["io/admin"] & {"io/server", "io/worker", "io/loop", "io/stats", "io/pools"}
    assert not can_include["io/worker"] & {"io/server", "io/admin", "io/config", "io/state"}
