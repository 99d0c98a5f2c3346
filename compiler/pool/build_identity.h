// Tells one build of the worker from another, so that the cache never serves a stale result.

#ifndef INGOT_COMPILER_POOL_BUILD_IDENTITY_H_
#define INGOT_COMPILER_POOL_BUILD_IDENTITY_H_

#include <string>
#include <vector>

namespace ingot {

// Bytes that change with the worker's program, its arguments, or its shared libraries. An argument
// that is a file, such as the program behind a wrapper, counts by its contents.
//
// No worker is started, so that a warm compile needs none. The libraries are therefore taken to be
// those of the calling process, which must link the same LLVM as the worker does.
std::string BuildIdentity(const std::vector<std::string>& worker_command);

}  // namespace ingot

#endif  // INGOT_COMPILER_POOL_BUILD_IDENTITY_H_
