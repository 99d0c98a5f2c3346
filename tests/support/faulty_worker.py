"""A program for INGOT_WORKER: passes requests to the real worker, but misbehaves on chosen ones.

FAULT names the misbehaviour; OLD=NEW replaces a word of the kernel's source. It befalls each
request that matches the regular expression FAULT_ON, up to FAULT_TIMES in all. Each time leaves a
file in the folder FAULT_LOG.
"""

import os
import re
import signal
import socket
import struct
import subprocess
import sys
from pathlib import Path

CHANNEL = 3
HEADER = struct.Struct("QQ")  # Kind and size, as in compiler/pool/channel.cc.
ERROR = 3
KERNEL_NAME = re.compile(rb"kernel_[0-9a-f]{16}")


def receive(channel):
    """One message, with its header. Exits when the peer has gone."""
    header = channel.recv(HEADER.size, socket.MSG_WAITALL)
    if not header:
        sys.exit()
    size = HEADER.unpack(header)[1]
    return header + (channel.recv(size, socket.MSG_WAITALL) if size else b"")


def is_due(request):
    if not re.search(os.environ["FAULT_ON"], request[HEADER.size :].decode(), re.DOTALL):
        return False
    for turn in range(int(os.environ["FAULT_TIMES"])):
        try:
            Path(os.environ["FAULT_LOG"], str(turn)).touch(exist_ok=False)
        except FileExistsError:
            continue
        return True
    return False


def misbehave(fault):
    """Whatever does not end the process ends in a hang."""
    print("last words", flush=True)
    hoard = []
    match fault:
        case "crash":
            os.kill(os.getpid(), signal.SIGKILL)
        case "crash_leaving_child":
            if os.fork():
                os.kill(os.getpid(), signal.SIGKILL)
        case "exit":
            sys.exit(7)
        case "suspend":
            os.kill(os.getpid(), signal.SIGSTOP)
        case "hoard":
            hoard.append(b"x" * (200 << 20))
    signal.pause()


def miscompile(request, worker, old, new):
    """The reply to an altered request. A kernel is named after its source, so it is renamed."""
    worker.sendall(request)
    name = KERNEL_NAME.search(receive(worker)).group()
    source = re.sub(rf"\b{old}\b", new, request[HEADER.size :].decode()).encode()
    worker.sendall(HEADER.pack(HEADER.unpack_from(request)[0], len(source)) + source)
    return KERNEL_NAME.sub(name, receive(worker))


def main():
    pool = socket.socket(fileno=CHANNEL)
    worker, theirs = socket.socketpair()
    subprocess.Popen(
        sys.argv[1:],
        pass_fds=[CHANNEL],
        preexec_fn=lambda: os.dup2(theirs.fileno(), CHANNEL),
    )
    theirs.close()
    pool.sendall(receive(worker))  # That it is ready.
    while True:
        request = receive(pool)
        if not is_due(request):
            worker.sendall(request)
            pool.sendall(receive(worker))
        elif os.environ["FAULT"] == "refuse":
            pool.sendall(HEADER.pack(ERROR, len(b"refused")) + b"refused")
        elif "=" in os.environ["FAULT"]:
            pool.sendall(miscompile(request, worker, *os.environ["FAULT"].split("=")))
        else:
            misbehave(os.environ["FAULT"])


if __name__ == "__main__":
    main()
