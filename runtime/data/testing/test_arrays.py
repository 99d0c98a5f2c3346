"""Writes the same arrays in each of the ways that NumPy can store them."""

import sys
from pathlib import Path

import numpy as np

folder = Path(sys.argv[1])
x, ids = np.arange(30.0).reshape(5, 2, 3), np.arange(5, dtype=np.int32).reshape(5, 1)
np.savez(folder / "stored.npz", x=x, id=ids, unread=np.array([{}], dtype=object))
np.savez_compressed(folder / "deflated.npz", x=x, id=ids)
np.savez(folder / "foreign.npz", x=np.asfortranarray(x.astype(">f2")), id=ids.astype(">i8"))

# Larger than what the reader holds in memory at once.
wide = (np.arange(2500, dtype=np.float32) % 7)[:, None] + np.arange(1000, dtype=np.float32)
np.savez_compressed(folder / "large.npz", x=np.asfortranarray(wide), id=np.arange(2500))
