"""libingot as a file, and as build systems find it. runtime/api/api_test.cc has its behaviour."""

import re
import shutil

import numpy as np
import pytest

from tests.support import classic_networks
from tests.support.c_program import PREFIX, ROOT, TOOLS, build_c, output_of
from tests.support.graph import normal

LIBRARY = PREFIX / "lib" / "libingot.so.1"
CLASSIFY = ROOT / "examples" / "classify.c"


def symbols(which):
    return output_of(TOOLS / "nm", "--dynamic", "--format=just-symbols", which, LIBRARY).split()


def test_it_is_small_and_needs_only_an_old_glibc():
    assert LIBRARY.stat().st_size <= 3_000_000
    needed = set(output_of(TOOLS / "patchelf", "--print-needed", LIBRARY).split())
    glibc = {"libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "ld-linux-x86-64.so.2"}
    assert "libc.so.6" in needed and needed <= glibc
    versions = re.findall(r"@GLIBC_2\.(\d+)", " ".join(symbols("--undefined-only")))
    assert max(map(int, versions)) <= 28


def test_it_exports_what_the_headers_declare_with_versions_and_nothing_else():
    headers = "".join(header.read_text() for header in (PREFIX / "include").glob("*.h"))
    declared = set(re.findall(r"\b(ingot_\w+)\(", headers))
    exported = dict(symbol.split("@@") for symbol in symbols("--defined-only"))
    assert exported.keys() == declared
    assert all(version.startswith("INGOT_") for version in exported.values())


def test_it_has_no_means_to_print_exit_or_handle_signals():
    imported = {symbol.split("@")[0] for symbol in symbols("--undefined-only")}
    assert "mmap" in imported or "mmap64" in imported
    assert not imported & {"signal", "sigaction", "exit", "_exit", "printf", "puts", "perror"}


def test_thirty_lines_of_c_run_resnet50(ingot, tmp_path):
    assert len(CLASSIFY.read_text().splitlines()) <= 30
    model, name = classic_networks.seeded("resnet50")
    bundle, image = ingot.compile(model), normal(1, 3, 224, 224)
    (scores,) = ingot.run(bundle, {name: image}).values()
    image.tofile(tmp_path / "pixels")
    with (tmp_path / "pixels").open("rb") as pixels:
        printed = output_of(build_c(CLASSIFY, tmp_path / "classify"), bundle, stdin=pixels)
    assert int(printed) == np.argmax(scores) > 0


VERSION_IN_CXX = """
#include <cstdio>
#include <ingot.hpp>
int main() { try { ingot::Model("absent"); } catch (ingot::Error&) { puts(ingot_version()); } }
"""


@pytest.mark.skipif(not shutil.which("pkg-config"), reason="needs pkg-config")
def test_pkg_config_finds_it(ingot, tmp_path):
    def ask(*flags):
        return output_of("pkg-config", *flags, LIBRARY.parent / "pkgconfig" / "ingot.pc").split()

    (tmp_path / "main.cc").write_text(VERSION_IN_CXX)
    flags = (*ask("--cflags", "--libs"), f"-Wl,-rpath,{ask('--variable=libdir')[0]}")
    output_of(TOOLS / "clang++", "-std=c++17", "main.cc", *flags, cwd=tmp_path)
    assert output_of(tmp_path / "a.out").split() == ask("--modversion")


@pytest.mark.skipif(not (shutil.which("cmake") and shutil.which("make")), reason="needs CMake")
def test_cmake_finds_it(ingot, tmp_path):
    (tmp_path / "main.cc").write_text(VERSION_IN_CXX)
    (tmp_path / "CMakeLists.txt").write_text("""
        cmake_minimum_required(VERSION 3.16)
        project(user CXX)
        find_package(Ingot 0.1 REQUIRED)
        add_executable(user main.cc)
        target_link_libraries(user Ingot::ingot)
    """)
    settings = (f"-DCMAKE_PREFIX_PATH={PREFIX}", f"-DCMAKE_CXX_COMPILER={TOOLS}/clang++")
    output_of("cmake", "-S", tmp_path, "-B", tmp_path / "build", *settings)
    output_of("cmake", "--build", tmp_path / "build")
    assert output_of(tmp_path / "build" / "user").strip() in ingot.call("--version").stdout
