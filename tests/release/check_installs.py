"""Installs what `./dev package` made, and uses it where the checkout and its tools are hidden."""

import functools
import json
import os
import shlex
import shutil
import sys
from pathlib import Path

import pytest

from scripts.package.containers import version
from tests.release.packages import PACKAGES, unpack
from tests.support import installed
from tests.support.c_program import ROOT, build_c, output_of
from tests.support.command import Ingot

DEV_CACHE = Path(sys.prefix).parent


def isolated(folder, *command):
    """Runs a command in a mount namespace of its own, with nothing on its PATH."""
    hide = [f"mount -t tmpfs none {shlex.quote(str(path))}" for path in (DEV_CACHE, ROOT)]
    script = " && ".join([*hide, 'exec env -i HOME="$PWD" PATH=/nowhere "$@"'])
    return output_of("unshare", "-rm", "sh", "-c", script, "sh", *command, cwd=folder)


@pytest.fixture
def venv(tmp_path, monkeypatch):
    """Of the machine's own Python, or of the one that OUTSIDE_PYTHON names."""
    folders = [f for f in os.environ["PATH"].split(":") if not Path(f).is_relative_to(DEV_CACHE)]
    monkeypatch.setenv("PATH", ":".join(folders))
    monkeypatch.delenv("PYTHONPATH")
    output_of(os.environ.get("OUTSIDE_PYTHON", "python3"), "-m", "venv", tmp_path / "venv")
    installed.prepare(tmp_path)
    return tmp_path / "venv"


def check_venv(venv):
    folder = venv.parent
    installed.check_command(functools.partial(isolated, folder, venv / "bin/ingot"), folder)
    installed.check_python(functools.partial(isolated, folder, venv / "bin/python"))
    shutil.rmtree(venv)


def test_the_wheel(venv):
    output_of(venv / "bin/pip", "install", *PACKAGES.glob(f"ingot-{version()}-*.whl"))
    check_venv(venv)


def test_a_git_url(venv):
    output_of(venv / "bin/pip", "install", f"git+{ROOT.as_uri()}", timeout=3600)
    check_venv(venv)


def test_the_archive(venv, tmp_path):
    prefix = unpack("ingot", tmp_path)
    installed.check_command(functools.partial(isolated, tmp_path, prefix / "bin/ingot"), tmp_path)
    output_of(venv / "bin/pip", "install", "numpy")
    python = ("/usr/bin/env", f"PYTHONPATH={prefix}/python", venv / "bin/python")
    installed.check_python(functools.partial(isolated, tmp_path, *python))
    shutil.rmtree(prefix)


def test_the_runtime_archive(tmp_path):
    prefix = unpack("ingot-runtime", tmp_path)
    release = shutil.copytree(ROOT / "tests/compatibility/0.1.0", tmp_path / "release")
    program = build_c(release / "program.c", release / "program", prefix)
    assert isolated(release, program) == output_of(
        build_c(release / "program.c", release / "from_dist"), cwd=release
    )
    training = ("train", "model.ingot", "--data=data.npz")
    summary = json.loads(isolated(release, prefix / "bin/ingot", *training, "--json"))
    assert summary["loss"] == Ingot(release).report(*training)["loss"]


def test_the_runtime_archive_is_a_bazel_repository(tmp_path):
    prefix = unpack("ingot-runtime", tmp_path)
    user = shutil.copytree(ROOT / "tests/compatibility/0.1.0", tmp_path / "user")
    (user / "ingot.h").unlink()
    (user / "WORKSPACE").write_text(
        f'local_repository(name = "ingot", path = "{prefix}")\n'
        f'local_repository(name = "rules_cc", path = "{ROOT}/bazel/rules_cc")\n'
    )
    (user / "BUILD").write_text('cc_binary(name = "p", srcs = ["program.c"], deps = ["@ingot"])')
    bazel = (f"{sys.prefix}/bin/bazel-real", f"--output_user_root={sys.prefix}/share/bazel")
    offline = (
        "--noenable_bzlmod",
        f"--override_repository=rules_java_builtin={ROOT}/bazel/rules_java",
    )
    output_of(*bazel, "--batch", f"--output_base={tmp_path}/out", "build", *offline, ":p", cwd=user)
    assert len(output_of(user / "bazel-bin/p", cwd=user).split()) == 30
