"""Reads the kernels of a CUDA bundle back with cuobjdump."""

import mmap
import os
import re
import struct
import subprocess
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

_CUDA_MACHINE = 190
# Of an ELF header: the machine, where its two tables start, and the size and number of entries.
_ELF_HEADER = struct.Struct("<18xH12xQQ6xHHHH")
# Spills go to the stack. Its only other use is by sinf and cosf, for arguments beyond 100,000.
_SINE_TABLE, _SINE_STACK_BYTES = b"__cudart_i2opi_f", 32
_USAGE = re.compile(r"Function (\w+):\s+REG:(\d+) STACK:(\d+) SHARED:\d+ LOCAL:(\d+)")


@dataclass(frozen=True)
class Kernel:
    cubin: Path
    registers: int
    spilled_bytes: int

    def instructions(self) -> set[str]:
        """The operations in its SASS, without their modifiers."""
        return set(re.findall(r"\*/\s+(?:@!?\w+ )?([A-Z][A-Z0-9]+)", _dump("-sass", self.cubin)))


def _dump(what: str, cubin: Path) -> str:
    tools = f"{os.environ['CUDA_PREFIX']}/bin"
    command = [f"{tools}/cuobjdump", what, str(cubin)]
    # It calls nvdisasm, which lies beside it.
    environment = os.environ | {"PATH": tools}
    return subprocess.run(
        command, env=environment, capture_output=True, text=True, check=True
    ).stdout


def _cubins(bundle: Path) -> Iterator[bytes]:
    with bundle.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
        start = -1
        while (start := data.find(b"\x7fELF\x02\x01\x01", start + 1)) >= 0:
            machine, programs, sections, *sizes = _ELF_HEADER.unpack_from(data, start)
            if machine == _CUDA_MACHINE:
                size = max(programs + sizes[0] * sizes[1], sections + sizes[2] * sizes[3])
                yield data[start : start + size]


def read_kernels(bundle: Path, scratch: Path) -> dict[str, Kernel]:
    """By their names. Their CUBINs go into `scratch`."""
    kernels = {}
    for number, contents in enumerate(_cubins(bundle)):
        cubin = scratch / f"{bundle.stem}-{number}.cubin"
        cubin.write_bytes(contents)
        own = _SINE_STACK_BYTES if _SINE_TABLE in contents else 0
        for name, registers, stack, local in _USAGE.findall(_dump("-res-usage", cubin)):
            kernels[name] = Kernel(cubin, int(registers), int(stack) + int(local) - own)
    return kernels
