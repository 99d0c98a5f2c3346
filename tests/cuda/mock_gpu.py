"""What a framework such as PyTorch does with a GPU, on the driver's mock: tensors and streams."""

import ctypes
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from ctypes import byref, c_int, c_size_t, c_uint, c_void_p

import numpy as np

_CUDA = 2  # DLPack's type of device.
_NON_BLOCKING = 1
# Where a DLTensor has its address, and the type and the number of its device.
_DATA, _DEVICE = 0, 8

_pointer_of = ctypes.PYFUNCTYPE(c_void_p, ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def in_new_process(variables, function, *arguments):
    """Ingot loads the driver once in a process, and a mock that sees a rule broken ends it."""
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, _set_variables, (variables,)) as pool:
        return pool.submit(function, *arguments).result()


def _set_variables(variables):
    os.environ |= variables


class Tensor:
    """Memory on a GPU, with the type and the shape of a NumPy array."""

    def __init__(self, like, address, gpu):
        self.like, self.address, self.gpu = like, address, gpu

    def __dlpack_device__(self):
        return _CUDA, self.gpu

    def __dlpack__(self, **_):
        capsule = self.like.__dlpack__()
        tensor = _pointer_of(capsule, b"dltensor")
        c_void_p.from_address(tensor + _DATA).value = self.address
        (c_int * 2).from_address(tensor + _DEVICE)[:] = self.__dlpack_device__()
        return capsule


class Gpu:
    def __init__(self, number=0):
        self.number = number
        self._driver = ctypes.CDLL(f"{os.environ['INGOT_CUDA_PATH']}/libcuda.so.1")
        self.context = c_void_p()
        self._call("cuInit", 0)
        self._call("cuDevicePrimaryCtxRetain", byref(self.context), number)
        self.make_current()
        self.stream = self.new_stream()

    def _call(self, function, *arguments):
        assert getattr(self._driver, function)(*arguments) == 0, function

    def make_current(self):
        self._call("cuCtxSetCurrent", self.context)

    def is_current(self):
        current = c_void_p()
        self._call("cuCtxGetCurrent", byref(current))
        return current.value == self.context.value

    def new_stream(self):
        stream = c_void_p()
        self._call("cuStreamCreate", byref(stream), c_uint(_NON_BLOCKING))
        return stream.value

    def _pinned(self, size):
        address = c_void_p()
        self._call("cuMemHostAlloc", byref(address), c_size_t(size), 0)
        return address

    def upload(self, array, offset=0):
        """The copy is only queued on the stream. `offset` is from an aligned address."""
        address, source = c_void_p(), self._pinned(array.nbytes)
        self._call("cuMemAlloc_v2", byref(address), c_size_t(array.nbytes + offset))
        ctypes.memmove(source, array.ctypes.data, array.nbytes)
        to = c_void_p(address.value + offset)
        self._call(
            "cuMemcpyHtoDAsync_v2", to, source, c_size_t(array.nbytes), c_void_p(self.stream)
        )
        return Tensor(np.empty_like(array), to.value, self.number)

    def download(self, tensor, like):
        """Waits only for the stream, so it sees only work that is ordered before that."""
        capsule = tensor.__dlpack__(stream=self.stream)
        source = c_void_p.from_address(_pointer_of(capsule, b"dltensor") + _DATA)
        to = self._pinned(like.nbytes)
        self._call("cuMemcpyDtoHAsync_v2", to, source, c_size_t(like.nbytes), c_void_p(self.stream))
        self.wait()
        return np.frombuffer(ctypes.string_at(to, like.nbytes), like.dtype).reshape(like.shape)

    def wait(self):
        while self._driver.cuStreamQuery(c_void_p(self.stream)) != 0:
            pass
