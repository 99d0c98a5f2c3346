"""Puts faulty_worker.py between the pool and its workers."""

import shlex
import sys
from pathlib import Path

ALWAYS = 10_000


def inject(ingot, fault, on="", times=ALWAYS):
    """Returns a function that tells how often the fault has struck."""
    script = Path(__file__).with_name("faulty_worker.py")
    wrapper = ingot.folder / "worker"
    wrapper.write_text(f'#!/bin/sh\nexec {shlex.join([sys.executable, "-IS", str(script)])} "$@"\n')
    wrapper.chmod(0o755)
    log = ingot.new_path("")
    log.mkdir()
    ingot.environment |= {
        "INGOT_WORKER": str(wrapper),
        "FAULT": fault,
        "FAULT_ON": on,
        "FAULT_TIMES": str(times),
        "FAULT_LOG": str(log),
        "TMPDIR": str(ingot.folder),
    }
    return lambda: len(list(log.iterdir()))
