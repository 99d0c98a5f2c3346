// The worker's side of the pool.

#ifndef INGOT_COMPILER_POOL_SERVE_H_
#define INGOT_COMPILER_POOL_SERVE_H_

#include <functional>
#include <string>
#include <string_view>

#include "base/status.h"

namespace ingot {

// Turns a request into its result. An error is final: the pool does not try that job again.
using JobHandler = std::function<Result<std::string>(std::string_view request)>;

// Answers requests, one at a time, until the pool lets it go. Fails if no pool started it.
Status ServeJobs(const JobHandler& handler);

}  // namespace ingot

#endif  // INGOT_COMPILER_POOL_SERVE_H_
