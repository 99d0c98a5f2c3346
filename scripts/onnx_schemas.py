"""Keeps the record of the ONNX schemas that the importer implements.

    ./dev python -m scripts.onnx_schemas accept Relu ai.onnx.ml.Binarizer

That records all of these operators' versions, from the one in opset 7 on, as the installed `onnx`
defines them. Each has a digest of its text, since ONNX also corrects versions after their release.
"""

import argparse
import hashlib
from pathlib import Path

import onnx

RECORD = Path(__file__).parent.parent / "compiler/frontend/onnx/implemented_schemas.txt"
HEADING = "# Operator, then VERSION:DIGEST for each version. Written by scripts/onnx_schemas.py.\n"
OLDEST_OPSET = 7

# The digest of each version of each operator.
Schemas = dict[str, dict[int, str]]


def _name(schema: onnx.defs.OpSchema) -> str:
    return f"{schema.domain}.{schema.name}".lstrip(".")


def _digest(schema: onnx.defs.OpSchema) -> str:
    parts = [schema.doc or ""]
    for name, attribute in sorted(schema.attributes.items()):
        parts += [name, attribute.description, attribute.default_value.SerializeToString().hex()]
    for port in [*schema.inputs, *schema.outputs]:
        parts += [port.name, port.description, *sorted(port.types)]
    return hashlib.sha256(" ".join(" ".join(parts).split()).encode()).hexdigest()[:6]


def installed() -> Schemas:
    """What the installed `onnx` defines, without the versions that opset 7 had replaced."""
    schemas: Schemas = {}
    for schema in sorted(onnx.defs.get_all_schemas_with_history(), key=lambda s: s.since_version):
        if not schema.domain and schema.since_version <= OLDEST_OPSET:
            schemas.pop(schema.name, None)
        schemas.setdefault(_name(schema), {})[schema.since_version] = _digest(schema)
    return schemas


def implemented() -> Schemas:
    rows = [line.split() for line in RECORD.read_text().removeprefix(HEADING).splitlines()]
    return {
        name: {int(version): digest for version, digest in (entry.split(":") for entry in entries)}
        for name, *entries in rows
    }


def changes(recorded: Schemas, current: Schemas) -> list[str]:
    """A line for each version of a recorded operator that is new, or differs from the record."""
    return [
        f"{name}-{version} {'has changed' if version in digests else 'is new'}"
        for name, digests in recorded.items()
        for version, digest in current.get(name, {}).items()
        if digests.get(version) != digest
    ]


def accept(names: list[str]) -> None:
    current = installed()
    schemas = implemented() | {name: current[name] for name in names}
    lines = [
        " ".join([name, *(f"{version}:{digest}" for version, digest in digests.items())]) + "\n"
        for name, digests in sorted(schemas.items())
    ]
    RECORD.write_text(HEADING + "".join(lines))


def print_table() -> None:
    """Prints the rows of the table in compiler/frontend/onnx/schemas.cc."""
    recorded = implemented()
    schemas = onnx.defs.get_all_schemas_with_history()
    for schema in sorted(schemas, key=lambda s: (s.domain, s.name, s.since_version)):
        known = str(schema.since_version in recorded.get(_name(schema), {})).lower()
        print(f'{{"{schema.domain}", "{schema.name}", {schema.since_version}, {known}}},')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(dest="command", required=True)
    commands.add_parser("table", help="print the importer's table, for the build")
    names = commands.add_parser("accept", help="record operators as implemented")
    names.add_argument("names", nargs="+", choices=installed(), metavar="OPERATOR")
    arguments = parser.parse_args()
    if arguments.command == "accept":
        accept(arguments.names)
    else:
        print_table()


if __name__ == "__main__":
    main()
