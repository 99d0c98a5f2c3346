"""Writes TFRecord files of tf.train.Example, sharing no code with Ingot or TensorFlow."""

import gzip
import struct
import zlib
from pathlib import Path

import numpy as np

COMPRESSORS = {
    None: bytes,
    "gzip": lambda data: gzip.compress(data, compresslevel=1, mtime=0),
    "zlib": lambda data: zlib.compress(data, level=1),
}


def crc_table():
    table = np.arange(256)
    for _ in range(8):
        table = (table >> 1) ^ (table & 1) * 0x82F63B78
    return table.tolist()


CRC_TABLE = crc_table()


def checksum(data):
    crc = 0xFFFFFFFF
    for byte in data:
        crc = (crc >> 8) ^ CRC_TABLE[(crc ^ byte) & 0xFF]
    crc ^= 0xFFFFFFFF
    return struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) & 0xFFFFFFFF)


def frame(payload):
    length = struct.pack("<Q", len(payload))
    return length + checksum(length) + payload + checksum(payload)


def varint(number):
    number &= 2**64 - 1
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def field(number, contents):
    return varint(number << 3 | 2) + varint(len(contents)) + contents


def serialized(array):
    """As tf.io.serialize_tensor writes it."""
    kind = {"float32": 1, "float64": 2, "int32": 3, "uint8": 4, "int64": 9}[array.dtype.name]
    shape = b"".join(field(2, b"\x08" + varint(size)) for size in array.shape)
    return b"\x08" + varint(kind) + field(2, shape) + field(4, array.tobytes())


def feature(value, packed):
    if isinstance(value, bytes):
        return field(1, field(1, value))
    numbers = np.ravel(value)
    if numbers.dtype.kind == "f":
        kind, tag, items = 2, b"\x0d", [struct.pack("<f", x) for x in numbers.tolist()]
    else:
        kind, tag, items = 3, b"\x08", [varint(int(x)) for x in numbers.tolist()]
    return field(kind, field(1, b"".join(items)) if packed else b"".join(tag + x for x in items))


def example(features, packed=True):
    """Bytes become a bytes_list, floats a float_list and other numbers an int64_list."""
    entries = (field(1, k.encode()) + field(2, feature(v, packed)) for k, v in features.items())
    return field(1, b"".join(field(1, entry) for entry in entries))


def write_records(path, examples, compression=None):
    """Each example maps names to bytes or arrays. `compression` is a key of COMPRESSORS."""
    Path(path).write_bytes(COMPRESSORS[compression](b"".join(frame(example(x)) for x in examples)))
    return path
