// Host memory for one output of a context, which kernels write and the caller then keeps. That
// saves a copy, and a block that the caller has let go serves again with its pages in place.

#ifndef INGOT_RUNTIME_EXECUTION_OUTPUT_POOL_H_
#define INGOT_RUNTIME_EXECUTION_OUTPUT_POOL_H_

#include <array>
#include <cstddef>
#include <memory>

#include "runtime/device.h"

namespace ingot {

class OutputPool {
 public:
  // Null if a copy serves as well, or if the system has no memory to give.
  std::shared_ptr<DeviceTensor> Take(size_t bytes);

 private:
  struct Block {
    std::shared_ptr<DeviceTensor> memory;
    size_t bytes = 0;
  };

  // A loop still holds the last call's output while it makes the next.
  std::array<Block, 2> blocks_;
};

}  // namespace ingot

#endif  // INGOT_RUNTIME_EXECUTION_OUTPUT_POOL_H_
