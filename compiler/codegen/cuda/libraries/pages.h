// Keys or values that a `gather` takes from a paged cache.

#ifndef INGOT_COMPILER_CODEGEN_CUDA_LIBRARIES_PAGES_H_
#define INGOT_COMPILER_CODEGEN_CUDA_LIBRARIES_PAGES_H_

#include <optional>

#include "compiler/codegen/cuda/code.h"
#include "compiler/codegen/cuda/libraries/library_call.h"

namespace ingot::cuda {

class Pages {
 public:
  // Nothing unless `tensor`, seen as [sequences, heads, keys, last], is views of whole pages.
  static std::optional<Pages> Of(mlir::Value tensor, const Dim& sequences, const Dim& heads);

  // [all pages, heads, 1, keys of a page, last]
  const View& cache() const { return cache_; }
  const Dim& per_sequence() const { return per_sequence_; }
  const Dim& page_size() const { return cache_.sizes[3]; }

  // Runs `body` with the place in the cache of a sequence's page, or else reports a fault.
  void LookUp(Code& code, const Dim& sequence, const Dim& page, Code::BodyAt body) const;

 private:
  // The index in the `gather` of the element at [sequence, head, page, key in the page, last].
  Index IndexOf(const Index& at) const;

  mlir::Value tensor_;
  mutable GatherOp gather_;
  Shape sizes_;
  Dim per_sequence_;
  View cache_{};
};

}  // namespace ingot::cuda

#endif  // INGOT_COMPILER_CODEGEN_CUDA_LIBRARIES_PAGES_H_
