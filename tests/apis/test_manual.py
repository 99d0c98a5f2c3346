"""The manual: its examples run, its other commands use real flags, and its links lead somewhere."""

import re
import sys

import numpy as np
import pytest

from scripts import operator_table
from tests.support.c_program import PREFIX, ROOT, TOOLS, output_of
from tests.support.tensor_files import safetensors

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# Each goes on from the files that those before it leave.
TUTORIALS = ["first-model", "deploying", "c-api", "onnxruntime", "python", "op-libraries"]
BLOCK = re.compile(r"^(?:<!-- (.*?) -->\n)?```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)


def test_the_examples_run(ingot, tmp_path):
    tools = tmp_path / "tools"
    tools.mkdir()
    for name, compiler in {"cc": "clang", "c++": "clang++"}.items():
        (tools / name).write_text(f'#!/bin/sh\nexec "{TOOLS / compiler}" "$@"\n')
        (tools / name).chmod(0o755)
    variables = ingot.environment | {"INGOT": str(PREFIX), "PATH": f"{tools}:{PREFIX}/bin"}
    for page in TUTORIALS:
        blocks = BLOCK.findall((ROOT / "docs" / f"{page}.md").read_text())
        assert blocks, page
        script = ""
        for remark, language, text in blocks:
            if remark.startswith("file: "):
                (tmp_path / remark.removeprefix("file: ")).write_text(text)
            elif remark == "not run":
                continue
            elif language == "python":
                # A block without imports goes on from the one before.
                script = text if text.startswith("import") else script + text
                output_of(sys.executable, "-c", script, cwd=tmp_path, env=variables)
            else:
                output_of("/bin/sh", "-ec", text, cwd=tmp_path, env=variables)


def test_the_examples_of_the_ir_compile(ingot, tmp_path):
    weights = safetensors({"fc.weight": np.ones((4, 3), np.float32)})
    (tmp_path / "weights.safetensors").write_bytes(weights)
    blocks = BLOCK.findall((ROOT / "docs/ir.md").read_text())
    graphs = [text for _, language, text in blocks if language == "mlir"]
    assert len(graphs) >= 2
    for graph in graphs:
        (tmp_path / "model.mlir").write_text(graph)
        ingot.compile(tmp_path / "model.mlir", "--strict")


def test_every_command_uses_flags_that_exist(ingot):
    text = "".join(page.read_text() for page in PAGES).replace("\\\n", " ")
    used = {}
    for subcommand, rest in re.findall(
        r"(?:^ *|`)ingot ((?:tune |cache )?\w+)([^`#\n]*)", text, re.M
    ):
        used.setdefault(subcommand, set()).update(re.findall(r" (--[\w-]+)", rest))
    assert {"compile", "run", "train", "reweight"} <= used.keys()
    for subcommand, flags in used.items():
        known = re.findall(r"--[\w-]+", ingot.call(*subcommand.split(), "--help").stdout)
        assert flags <= set(known), subcommand


def test_the_script_gives_the_table_of_operators():
    assert operator_table.true_text() == operator_table.PAGE.read_text()


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere_and_the_readme_lists_the_page(page):
    prose = re.sub(r"^( *`{3,})\w+$.*?^\1$", "", page.read_text(), flags=re.MULTILINE | re.DOTALL)
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose):
        target = page.parent / path if path else page
        assert target.exists(), path
        assert not anchor or anchor in anchors(target), f"{path}#{anchor}"
    assert page == PAGES[0] or f"(docs/{page.name})" in PAGES[0].read_text()


def test_the_common_messages_are_in_the_source():
    quoted = re.findall(r"^\| (`\D.*?`) \|", (ROOT / "docs/errors.md").read_text(), re.MULTILINE)
    parts = ("compiler", "formats", "runtime", "tools")
    sources = [path for part in parts for path in (ROOT / part).rglob("*")]
    code = "".join(
        p.read_text() for p in sources if p.suffix in (".cc", ".h") and "test" not in p.name
    )
    code = re.sub(r'"\s+"', "", code)
    messages = re.findall(r"`(.*?)`", "".join(quoted))
    assert messages
    assert [message for message in messages if message not in code] == []
