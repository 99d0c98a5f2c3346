"""The runtime archive for Arm, and kernels for Arm, under QEMU."""

import os
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from tests.compatibility.write import linear
from tests.release.packages import unpack
from tests.running.test_compatibility import check_printed
from tests.support.c_program import ROOT, TOOLS, output_of

ENVIRONMENT = Path(os.environ["AARCH64_PREFIX"])
QEMU = [
    str(ENVIRONMENT / "bin/qemu-execve-aarch64"),
    *("-cpu", "cortex-a53"),  # It has nothing beyond Armv8-A.
    *("-L", str(ENVIRONMENT / "aarch64-conda-linux-gnu/sysroot")),
]


@pytest.fixture
def prefix(tmp_path):
    return unpack("ingot-runtime", tmp_path, "aarch64")


@pytest.mark.parametrize(
    "subject",
    [
        "conformance",
        "networks",
        "classic_networks",
        "numbers",
        "control_flow",
        "quantization",
        "training",
    ],
)
def test_the_end_to_end_tests(prefix, subject):
    variables = os.environ | {"TEST_ARM_COMMAND": shlex.join([*QEMU, str(prefix / "bin/ingot")])}
    tests = (
        sys.executable,
        "-m",
        "pytest",
        "-q",
        "--tb=short",
        *ROOT.glob(f"tests/*/test_{subject}.py"),
    )
    summary = output_of(
        *tests, "-k", "not gpu", cwd=ROOT, env=variables, timeout=3600
    ).splitlines()[-1]
    print(subject, summary)
    assert "passed" in summary


def test_the_c_api_resumes_a_checkpoint_from_x86(ingot, prefix, tmp_path):
    release = shutil.copytree(ROOT / "tests/compatibility/0.1.0", tmp_path / "release")
    training = ("--loss", "softmax-cross-entropy", "--optimizer", "momentum")
    bundle = ingot.compile(linear(), "--target", "cpu", "--target", "cpu:aarch64", *training)
    bundle.replace(release / "model.ingot")
    compiler = ENVIRONMENT / f"bin/clang-{TOOLS.parent.name}"
    library = (f"-L{prefix}/lib", "-lingot", f"-Wl,-rpath,{prefix}/lib", "-static-libgcc")
    output_of(compiler, "-fuse-ld=lld", "program.c", *library, cwd=release)
    check_printed(output_of(*QEMU, "./a.out", cwd=release), release)
