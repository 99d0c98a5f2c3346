"""The bytes of tensor files, as the tools that people use write them."""

import io
import json
import struct
import zipfile

import numpy as np
from onnx import helper, numpy_helper

KINDS = {"f": "F", "i": "I", "u": "U"}


def _saved(save, *arguments, **arrays):
    file = io.BytesIO()
    save(file, *arguments, **arrays)
    return file.getvalue()


def npy(array, version=None):
    return _saved(np.lib.format.write_array, array, version)


def zipped(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, contents in members.items():
            archive.writestr(name, contents)
    return file.getvalue()


def _dtype_name(dtype):
    return "BOOL" if dtype == np.bool_ else f"{KINDS[dtype.kind]}{8 * dtype.itemsize}"


def safetensors(arrays):
    """Written from the format's description, with no care for alignment."""
    header, data = {"__metadata__": {"format": "np"}}, b""
    for name, array in arrays.items():
        offsets = [len(data), len(data) + array.nbytes]
        header[name] = {
            "dtype": _dtype_name(array.dtype),
            "shape": array.shape,
            "data_offsets": offsets,
        }
        data += array.tobytes()
    text = json.dumps(header).encode()
    return struct.pack("<Q", len(text)) + text + data


def load_safetensors(contents):
    (size,) = struct.unpack_from("<Q", contents)
    dtypes = {_dtype_name(dtype): dtype for dtype in map(np.dtype, "efd?bhilBHIL")}
    arrays = {}
    for name, entry in json.loads(contents[8 : 8 + size]).items():
        data = contents[8 + size :][slice(*entry["data_offsets"])]
        arrays[name] = np.frombuffer(data, dtypes[entry["dtype"]]).reshape(entry["shape"])
    return arrays


def listed_tensor_proto(name, array):
    data_type = helper.np_dtype_to_tensor_dtype(array.dtype)
    return helper.make_tensor(name, data_type, array.shape, array.flatten()).SerializeToString()


def _big_endian(array):
    return array.astype(array.dtype.newbyteorder(">"))


# Each takes a name and an array.
SINGLE = {
    "npy": lambda name, array: npy(array),
    "npy_version_3": lambda name, array: npy(array, (3, 0)),
    "npy_big_endian": lambda name, array: npy(_big_endian(array)),
    "npy_fortran": lambda name, array: npy(array.copy(order="F")),
    "pb_raw": lambda name, array: numpy_helper.from_array(array, name).SerializeToString(),
    "pb_listed": listed_tensor_proto,
}

# Each takes arrays by name.
SEVERAL = {
    "npz": lambda arrays: _saved(np.savez, **arrays),
    "npz_compressed": lambda arrays: _saved(np.savez_compressed, **arrays),
    "zipped_on_a_mac": lambda arrays: zipped(
        {f"{name}.npy": npy(array) for name, array in arrays.items()}
        | {"__MACOSX/": b"", "__MACOSX/._x.npy": b"\0\5\26\7"}
    ),
    "safetensors": safetensors,
}


def samples():
    """An array of every element type, a scalar and an empty one."""
    counting = np.arange(-6, 9).reshape(3, 5)
    arrays = {np.dtype(code).name: counting.astype(code) for code in "?befdhilBHIL"}
    return arrays | {"scalar": np.array(2.5, np.float32), "empty": np.zeros((0, 3), np.int64)}
