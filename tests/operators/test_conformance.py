"""ONNX's own operator cases, and the record of the schemas that Ingot implements."""

import re

import pytest

from scripts import onnx_schemas
from tests.support import conformance

NAMES = conformance.ordinary_names()


@pytest.mark.parametrize("name", NAMES)
def test_case(name, ingot):
    conformance.check(name, ingot)


@pytest.mark.parametrize("pattern", [*conformance.REFUSED, *conformance.DISPUTED])
def test_the_lists_name_real_cases(pattern):
    assert any(re.fullmatch(pattern, name) for name in NAMES)


def test_few_cases_are_disputed():
    assert sum(bool(conformance.listed(name, conformance.DISPUTED)) for name in NAMES) < 40


def test_no_schema_has_changed_since_it_was_implemented():
    assert onnx_schemas.changes(onnx_schemas.implemented(), onnx_schemas.installed()) == []


def test_a_corrected_schema_and_a_new_one_are_noticed():
    record = onnx_schemas.implemented()
    del record["Attention"][25]
    record["Relu"][14] = "before"
    changes = onnx_schemas.changes(record, onnx_schemas.installed())
    assert changes == ["Attention-25 is new", "Relu-14 has changed"]
