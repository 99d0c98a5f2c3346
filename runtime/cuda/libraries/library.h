// What cuBLASLt and cuDNN have in common: each plans a call once, and runs it many times.

#ifndef INGOT_RUNTIME_CUDA_LIBRARIES_LIBRARY_H_
#define INGOT_RUNTIME_CUDA_LIBRARIES_LIBRARY_H_

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/hash.h"
#include "base/shapes/element_type.h"
#include "base/status.h"
#include "formats/manifest/manifest.h"
#include "runtime/cuda/driver/stream.h"
#include "runtime/device.h"

namespace ingot::cuda {

using Role = manifest::Operand::Role;
using Sizes = std::vector<int64_t>;

// A manifest::Operand at the present dimensions.
struct View {
  // The widest access that a library's kernels make. More would only tell equal plans apart.
  static constexpr int64_t kMaxAlignment = 16;

  int64_t alignment() const;

  const std::byte* address = nullptr;
  ElementType type = ElementType::kF32;
  Sizes sizes;
  Sizes strides;
};

// A manifest::LibraryCall at the present dimensions.
class Call {
 public:
  // An error says why no library can take it.
  static Result<Call> Evaluate(const manifest::LibraryCall& form, const KernelRun& run,
                               Bytes scratch);

  const manifest::LibraryCall& form() const { return *form_; }
  ElementType type() const { return (*this)[Role::kLhs].type; }
  bool has(Role role) const { return views_[static_cast<size_t>(role)].has_value(); }
  const View& operator[](Role role) const { return *views_[static_cast<size_t>(role)]; }

  // Equal for calls that can share a plan: those that differ only in their addresses.
  Digest PlanKey() const { return Key(/*with_sizes=*/true); }
  // Equal for calls that differ only in their sizes too.
  Digest FormKey() const { return Key(/*with_sizes=*/false); }

 private:
  explicit Call(const manifest::LibraryCall& form) : form_(&form) {}

  Digest Key(bool with_sizes) const;

  const manifest::LibraryCall* form_;
  std::array<std::optional<View>, manifest::Operand::kRoles> views_;
};

class Plan {
 public:
  virtual ~Plan() = default;

  virtual uint64_t workspace_bytes() const = 0;
  // Adds the call to the stream. An error means that the library did not take it.
  virtual Status Enqueue(const Call& call, std::byte* workspace) = 0;
};

// Makes the plans of one stream, which must not outlive it.
class Planner {
 public:
  virtual ~Planner() = default;

  // An error says why the library declines.
  virtual Result<std::unique_ptr<Plan>> MakePlan(const Call& call) = 0;
};

// Contexts on any threads share it.
class Library {
 public:
  virtual ~Library() = default;

  virtual std::string_view name() const = 0;

  // The planner's calls run on `stream`, and none needs more than `workspace_limit` bytes.
  virtual Result<std::unique_ptr<Planner>> NewPlanner(Stream& stream,
                                                      uint64_t workspace_limit) const = 0;
};

// What NVIDIA advises for cuBLASLt on Hopper.
inline constexpr uint64_t kLeastWorkspaceLimit = uint64_t{32} << 20;

// The limit decides which algorithms can run, and so the bits of the results. It therefore depends
// on the GPU's memory, and not on how much of that is free.
inline uint64_t WorkspaceLimit(uint64_t memory_bytes) {
  return std::max(memory_bytes / 32, kLeastWorkspaceLimit);
}

// Which library takes a call: cuBLASLt has the first place, and cuDNN the second.
inline size_t LibraryFor(const manifest::LibraryCall& call) {
  return call.kind == manifest::LibraryCall::Kind::kMatmul ? 0 : 1;
}

template <typename T>
using PerLibrary = std::array<std::unique_ptr<T>, 2>;

}  // namespace ingot::cuda

#endif  // INGOT_RUNTIME_CUDA_LIBRARIES_LIBRARY_H_
