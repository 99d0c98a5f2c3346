"""Writes PNG files, sharing no code with Ingot or libpng."""

import struct
import zlib

import numpy as np

COLOUR_TYPES = {1: 0, 2: 4, 3: 2, 4: 6}


def _chunk(kind, data):
    return struct.pack(">I", len(data)) + kind + data + struct.pack(">I", zlib.crc32(kind + data))


def png(pixels, palette=None):
    """`pixels` is [H,W] or [H,W,C], of uint8 or uint16. With a palette, they are its indices."""
    height, width, channels = np.atleast_3d(pixels).shape
    kind = COLOUR_TYPES[channels] if palette is None else 3
    header = struct.pack(">IIBBBBB", width, height, 8 * pixels.itemsize, kind, 0, 0, 0)
    rows = b"".join(b"\0" + row.astype(pixels.dtype.newbyteorder(">")).tobytes() for row in pixels)
    colours = b"" if palette is None else _chunk(b"PLTE", palette.tobytes())
    chunks = _chunk(b"IHDR", header) + colours + _chunk(b"IDAT", zlib.compress(rows))
    return b"\x89PNG\r\n\x1a\n" + chunks + _chunk(b"IEND", b"")


def random_pixels(*shape, high=256):
    return np.random.default_rng(shape).integers(high, size=shape).astype(np.uint8)
