"""Packs what is built. Run it as `./dev package`, which builds first."""

import argparse
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from scripts.package import containers, tree


def main() -> None:
    parser = argparse.ArgumentParser(prog="./dev package", description=__doc__)
    parser.add_argument("-o", "--output", type=Path, default=tree.DIST / "packages")
    parser.add_argument("--wheel", action="store_true", help="write no archives")
    parser.add_argument("--aarch64", action="store_true", help="also write a runtime for Arm")
    arguments = parser.parse_args()
    output = arguments.output
    output.mkdir(parents=True, exist_ok=True)

    with tempfile.TemporaryDirectory() as scratch, ThreadPoolExecutor() as pool:
        whole = Path(scratch) / f"ingot-{containers.version()}-linux-x86_64"
        runtime = Path(scratch) / f"ingot-runtime-{containers.version()}-linux-x86_64"
        tree.make_whole(whole, sorted((tree.ROOT / "bazel-bin/python").glob("_native.*.so")))
        writes = [pool.submit(containers.write_wheel, whole, output)]
        if not arguments.wheel:
            tree.make_runtime(runtime)
            writes += [pool.submit(containers.write_archive, t, output) for t in (whole, runtime)]
        if arguments.aarch64:
            arm = Path(scratch) / f"ingot-runtime-{containers.version()}-linux-aarch64"
            tree.make_runtime(arm, tree.DIST / "aarch64")
            writes.append(pool.submit(containers.write_archive, arm, output))
        for path in (write.result() for write in writes):
            print(f"{path}  {path.stat().st_size / 1e6:.1f} MB")


if __name__ == "__main__":
    main()
