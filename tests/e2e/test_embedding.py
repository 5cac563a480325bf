"""Other projects build the examples, from an installed tree and from source."""

import os
import re
import shutil
import subprocess
import textwrap

import pytest

from harness import BUILD, ROOT
from shell import libraries_needed_by, output_of, packages_owning

pytestmark = pytest.mark.unsanitized

ENGINE_OUTPUT = """\
at 0 s: admitted, 1 left, wait 0 ms
at 10 s: admitted, 0 left, wait 0 ms
at 20 s: throttled, 0 left, wait 40000 ms
at 60 s: admitted, 0 left, wait 0 ms
"""
COMPILER_PACKAGES = ("libc6", "libgcc", "libstdc++", "linux-libc")


def build(project, *flags):
    """Returns the Debian packages, besides the compiler's, whose headers the build read."""
    folder = project / "build"
    output_of("cmake", "-S", project, "-B", folder, "-G", "Ninja", *flags)
    output_of("cmake", "--build", folder, "--parallel", "2")
    paths = map(os.path.realpath, set(output_of("ninja", "-C", folder, "-t", "deps").split()))
    read = {path for path in paths if path.startswith("/usr/include/")}
    return {package for package in packages_owning(read) if not package.startswith(COMPILER_PACKAGES)}


def assert_stands_alone(program):
    assert all(name.startswith(("libc.", "libm.", "libgcc_s.", "libstdc++.", "ld-linux"))
               for name in libraries_needed_by(program))


@pytest.fixture(scope="module")
def installed_example(tmp_path_factory):
    folder = tmp_path_factory.mktemp("embedding")
    output_of("cmake", "--install", BUILD, "--component", "library", "--prefix", folder / "first")
    prefix = (folder / "first").rename(folder / "moved")

    def make(name):
        project = shutil.copytree(ROOT / "examples" / f"embed-{name}", folder / name)
        assert build(project, f"-DCMAKE_PREFIX_PATH={prefix}") == set()
        assert_stands_alone(project / "build" / f"embed_{name}")
        return project / "build" / f"embed_{name}"

    return make


@pytest.fixture(scope="module")
def client_example(installed_example):
    return installed_example("client")


def test_the_engine_example_builds_against_the_installed_tree(installed_example):
    program = installed_example("engine")
    assert output_of(program) == ENGINE_OUTPUT
    assert ENGINE_OUTPUT in (ROOT / "docs/embedding.md").read_text()
    imported = {line.split()[-1].split("@")[0] for line in output_of("nm", "-Du", program).splitlines()}
    assert not imported & {"socket", "open", "clock_gettime", "pthread_create"}


def test_the_manual_shows_the_engine_example_as_it_is():
    shown = re.search(r"```cpp\n(.*?)```", (ROOT / "docs/embedding.md").read_text(), re.S)[1]
    assert textwrap.indent(shown, "  ") in (ROOT / "examples/embed-engine/main.cpp").read_text()


def test_the_client_example_builds_against_the_installed_tree(client_example, serve):
    address = serve().address["native"]
    for left in reversed(range(12)):
        assert output_of(client_example, address) == f"admitted, {left} left\n"
    refused = subprocess.run([client_example, address], capture_output=True, text=True)
    assert (refused.returncode, refused.stdout) == (1, "throttled, 0 left\n")


@pytest.fixture
def only_xxhash(tmp_path_factory):
    """The flags with which CMake finds no header, library or package but xxhash.h."""
    root = tmp_path_factory.mktemp("sysroot")
    (root / "usr/include").mkdir(parents=True)
    (root / "usr/include/xxhash.h").symlink_to("/usr/include/xxhash.h")
    return [f"-DCMAKE_FIND_ROOT_PATH={root}",
            *(f"-DCMAKE_FIND_ROOT_PATH_MODE_{kind}=ONLY" for kind in ("INCLUDE", "LIBRARY", "PACKAGE"))]


def test_only_the_server_needs_more_than_xxhash_to_configure(only_xxhash, tmp_path):
    configure = ["cmake", "-S", ROOT, "-B", tmp_path, "-G", "Ninja", *only_xxhash]
    output_of(*configure, "-DSLUICE_SERVER=OFF")
    refused = subprocess.run([*configure, "-DSLUICE_SERVER=ON"], capture_output=True, text=True)
    assert refused.returncode != 0 and "Could not find" in refused.stderr


def test_fetch_content_needs_only_xxhash(only_xxhash, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""
        cmake_minimum_required(VERSION 3.22)
        project(embedder CXX)
        include(FetchContent)
        FetchContent_Declare(sluice SOURCE_DIR "{ROOT}")
        FetchContent_MakeAvailable(sluice)
        foreach(name engine client)
          add_executable(embed_${{name}} "{ROOT}/examples/embed-${{name}}/main.cpp")
          target_link_libraries(embed_${{name}} PRIVATE sluice::${{name}})
        endforeach()
        get_property(found GLOBAL PROPERTY PACKAGES_FOUND)
        list(REMOVE_ITEM found Git)
        if(found OR CMAKE_BUILD_TYPE)
          message(FATAL_ERROR "Sluice looked for '${{found}}', or chose the build type '${{CMAKE_BUILD_TYPE}}'")
        endif()
    """)
    assert build(tmp_path, *only_xxhash) == {"libxxhash-dev"}
    assert output_of(tmp_path / "build/embed_engine") == ENGINE_OUTPUT
    assert_stands_alone(tmp_path / "build/embed_client")
