// Threads for input. They are apart from the executor's pool, which a step keeps busy.

#ifndef INGOT_RUNTIME_DATA_PARALLEL_H_
#define INGOT_RUNTIME_DATA_PARALLEL_H_

#include <cstdint>
#include <functional>
#include <thread>

#include "base/status.h"

namespace ingot::data {

// The thread takes no signals, which leaves them to the program's own threads.
Result<std::jthread> StartThread(std::function<void()> run);

// Runs `task(thread, index)` for each index in [begin, end), on the caller's thread, which is
// number 0, and up to `threads - 1` more. The error is that of the lowest index that fails,
// whatever the timing.
Status ParallelFor(int64_t begin, int64_t end, int threads,
                   const std::function<Status(int, int64_t)>& task);

}  // namespace ingot::data

#endif  // INGOT_RUNTIME_DATA_PARALLEL_H_
