"""Runs a command, then prints its seconds and its peak resident bytes.

Linux starts a child's peak at its parent's size. The parent must therefore be a small process such
as this one, and not a benchmark that has just held a model.
"""

import os
import sys
import time

if __name__ == "__main__":
    start = time.perf_counter()
    _, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ), 0)
    print(time.perf_counter() - start, usage.ru_maxrss * 1024)
    sys.exit(os.waitstatus_to_exitcode(status))
