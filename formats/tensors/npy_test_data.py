"""Has NumPy itself write the files that npy_test.cc reads."""

import sys
import zipfile
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np


def main(directory: Path) -> None:
    counting = np.arange(24, dtype=np.int32).reshape(2, 3, 4)
    arrays: dict[str, Any] = {
        "/layer.0/größe:0": counting,
        "big_endian": counting.astype(">i4"),
        "fortran": np.asfortranarray(counting),
        "both": np.asfortranarray(counting.astype(">i4")),
        "scalar": np.float64(2.5),
        "empty": np.zeros((0, 3), dtype=np.bool_),
    }
    np.savez(directory / "stored.npz", **arrays)
    np.savez_compressed(directory / "deflated.npz", **arrays)
    # With these limits a small archive gets the records of one beyond 4 GiB.
    with mock.patch.multiple(zipfile, ZIP64_LIMIT=1, ZIP_FILECOUNT_LIMIT=1):
        np.savez(directory / "zip64.npz", **arrays)
    np.save(directory / "matrix.npy", counting)
    np.save(directory / "objects.npy", np.array([{}], dtype=object))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
