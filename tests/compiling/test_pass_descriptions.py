"""Every pass is described and tested, and the IR that explains the compiler is what it gives."""

import re

import pytest

from scripts import ir_examples

PASSES = [
    (path.parent, *found)
    for path in sorted(ir_examples.ROOT.glob("compiler/passes/*/passes.td"))
    for found in re.findall(r'GraphPass<"([a-z-]+)"> \{(.*?)^\}', path.read_text(), re.S | re.M)
]


def test_the_examples_are_true():
    for path, text in ir_examples.true_texts().items():
        assert path.read_text() == text, "run ./dev python -m scripts.ir_examples"


def test_these_are_all_the_passes():
    sources = ir_examples.ROOT.glob("compiler/passes/*/*.cc")
    defined = [path.stem for path in sources if "#define GEN_PASS_DEF" in path.read_text()]
    assert sorted(defined) == sorted(name.replace("-", "_") for _, name, _ in PASSES)


@pytest.mark.parametrize(("folder", "name", "text"), PASSES, ids=[name for _, name, _ in PASSES])
def test_a_pass_has_an_example_and_a_filecheck_test(folder, name, text):
    assert re.search(rf"`ingot-opt .*--{name}\b.*` gives:\s+```mlir\s+[^`\s]", text)
    test = (folder / f"{name.replace('-', '_')}_test.mlir").read_text()
    assert re.search(rf"RUN: .*--{name}\b", test)
