"""The wheel, uncompressed to save time. release/check_installs.py hides the environment too."""

import functools
import re
import shutil
import sys
import zipfile

from scripts.package import containers, libraries, tree
from tests.support import installed
from tests.support.c_program import ROOT, TOOLS, build_c, output_of


def test_the_wheel_installs_and_brings_all_that_it_needs(ingot, tmp_path):
    tree.make_whole(tmp_path / "tree", [tree.DIST / "python/ingot/_native.abi3.so"])
    wheel = containers.write_wheel(tmp_path / "tree", tmp_path, zipfile.ZIP_STORED)
    site = tmp_path / "a site"
    output_of(sys.executable, "-m", "pip", "install", "--no-index", "--no-deps", "-t", site, wheel)
    shutil.rmtree(tmp_path / "tree")
    wheel.unlink()

    installed.prepare(tmp_path)
    variables = {"PYTHONPATH": str(site), "HOME": str(tmp_path), "PATH": "/nowhere"}
    call = functools.partial(output_of, cwd=tmp_path, env=variables)
    installed.check_command(functools.partial(call, site / "bin/ingot"), tmp_path)
    installed.check_python(functools.partial(call, sys.executable))
    assert build_c(ROOT / "examples/classify.c", tmp_path / "classify", site / "ingot").exists()

    binaries = [
        *site.glob("ingot/libexec/*"),
        *site.glob("ingot/**/*.so*"),
        site / "ingot/bin/ingot",
    ]
    binaries.remove(site / "ingot/lib/libingot.so")
    outside = {n for n, path in libraries.loaded_by(binaries).items() if site not in path.parents}
    glibc = {"libc.so.6", "libm.so.6", "libdl.so.2", "libpthread.so.0", "librt.so.1"}
    assert outside <= glibc | {"libresolv.so.2", "libutil.so.1"}
    needs = output_of(TOOLS / "llvm-readelf", "--version-info", *binaries)
    assert max(map(int, re.findall(r"Name: GLIBC_2\.(\d+)", needs))) <= 28
    shutil.rmtree(site)
