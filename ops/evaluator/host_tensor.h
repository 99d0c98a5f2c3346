// A tensor in this process's memory: what the reference evaluator works on.

#ifndef INGOT_OPS_EVALUATOR_HOST_TENSOR_H_
#define INGOT_OPS_EVALUATOR_HOST_TENSOR_H_

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/shapes/element_type.h"

namespace ingot {

using Sizes = std::vector<int64_t>;

int64_t CountElements(std::span<const int64_t> sizes);
// In elements, for row-major order.
Sizes Strides(std::span<const int64_t> sizes);
// Steps `index` in row-major order. After the last index it wraps to zeros and returns false.
bool Advance(Sizes& index, std::span<const int64_t> sizes);

// Dense and row-major. Copies share their elements.
class HostTensor {
 public:
  // Holds zeros.
  HostTensor(ElementType type, Sizes sizes);
  // Borrows `data`, which need not be aligned, must not be written, and lives as long as `owner`.
  HostTensor(ElementType type, Sizes sizes, const std::byte* data,
             std::shared_ptr<const void> owner);

  ElementType type() const { return type_; }
  const Sizes& sizes() const { return sizes_; }
  int64_t count() const { return CountElements(sizes_); }
  std::span<const std::byte> bytes() const;
  std::byte* mutable_data() { return data_; }

  // Reads an element as T, which is double or int64_t. As an int64_t, a u64 keeps its bits.
  template <typename T>
  T Get(int64_t position) const;
  // Converts to the element type as the `cast` function does.
  void Set(int64_t position, double value);
  void Set(int64_t position, int64_t value);
  // The same for neighbouring elements, in a loop that is vectorised.
  template <typename T>
  void Read(int64_t first, std::span<T> values) const;
  template <typename T>
  void Write(int64_t first, std::span<const T> values);

  // False if the system refused the memory for the elements.
  bool allocated() const { return owner_ != nullptr; }

 private:
  ElementType type_;
  Sizes sizes_;
  std::shared_ptr<const void> owner_;
  std::byte* data_;
};

// Covers [0, count) with calls of `work`. If the items have many elements between them, the calls
// run on all cores.
void ForEachRange(int64_t count, int64_t elements_per_item,
                  const std::function<void(int64_t begin, int64_t end)>& work);

// A way to walk over a tensor: the element for index i is at offset + sum(i * strides).
struct Walk {
  int64_t offset;
  Sizes strides;
};

// For every index into `sizes`, copies the element that one walk reaches to where the other does.
void CopyElements(const HostTensor& from, const Walk& from_walk, HostTensor& to,
                  const Walk& to_walk, const Sizes& sizes);

// The tensors behind `weight` operations, by name.
using Weights = std::map<std::string, HostTensor, std::less<>>;

}  // namespace ingot

#endif  // INGOT_OPS_EVALUATOR_HOST_TENSOR_H_
