// A user's shared library of operators, as ingot_op.h describes it.

#ifndef INGOT_BASE_LIBRARIES_OP_LIBRARY_H_
#define INGOT_BASE_LIBRARIES_OP_LIBRARY_H_

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "base/libraries/ingot_op.h"
#include "base/libraries/memory_library.h"
#include "base/status.h"

namespace ingot {

// "com.example.Rank", or just the name in ONNX's own domain.
std::string QualifiedName(const ingot_op& op);

// The error for what a kernel has returned.
Status KernelFailure(const char* message);

// Its operators live as long as any copy of it.
class OpLibrary {
 public:
  // Runs the library's initialisers, and checks its table.
  static Result<OpLibrary> Load(std::span<const std::byte> code);

  std::span<const ingot_op> ops() const { return ops_; }
  Result<const ingot_op*> Find(std::string_view qualified_name) const;

 private:
  OpLibrary(MemoryLibrary code, std::span<const ingot_op> ops)
      : code_(std::move(code)), ops_(ops) {}

  MemoryLibrary code_;
  std::span<const ingot_op> ops_;
};

}  // namespace ingot

#endif  // INGOT_BASE_LIBRARIES_OP_LIBRARY_H_
