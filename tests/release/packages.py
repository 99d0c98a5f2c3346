"""What `./dev package` has left."""

import tarfile

from scripts.package.containers import version
from tests.support.c_program import PREFIX

PACKAGES = PREFIX / "packages"


def unpack(kind, folder, processor="x86_64"):
    name = f"{kind}-{version()}-linux-{processor}"
    with tarfile.open(PACKAGES / f"{name}.tar.gz") as archive:
        archive.extractall(folder, filter="data")
    return (folder / name).rename(folder / "moved")
