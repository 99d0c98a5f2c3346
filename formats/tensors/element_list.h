// The elements of an ONNX TensorProto that has no raw data. The message has five lists of numbers,
// and each element is the low bytes of a number in the list for its type.

#ifndef INGOT_FORMATS_TENSORS_ELEMENT_LIST_H_
#define INGOT_FORMATS_TENSORS_ELEMENT_LIST_H_

#include <cstddef>
#include <cstdint>
#include <cstring>

#include "base/shapes/element_type.h"

namespace ingot {

// `Proto` is upb's type for the message, of which the importer and the runtime each have their own.
template <typename Proto>
struct ElementLists {
  template <typename Number>
  using Accessor = const Number* (*)(const Proto*, size_t*);

  Accessor<float> floats;
  Accessor<double> doubles;
  Accessor<int32_t> int32s;
  Accessor<int64_t> int64s;
  Accessor<uint64_t> uint64s;
};

class ElementList {
 public:
  template <typename Proto>
  ElementList(const Proto* proto, const ElementLists<Proto>& lists, ElementType type)
      : width_(ByteSize(type)) {
    const auto take = [&](auto list) {
      const auto* numbers = list(proto, &size_);
      numbers_ = reinterpret_cast<const std::byte*>(numbers);
      stride_ = sizeof(*numbers);
    };
    switch (type) {
      case ElementType::kF32:
        take(lists.floats);
        break;
      case ElementType::kF64:
        take(lists.doubles);
        break;
      case ElementType::kI64:
        take(lists.int64s);
        break;
      case ElementType::kU32:
      case ElementType::kU64:
        take(lists.uint64s);
        break;
      default:
        take(lists.int32s);
    }
  }

  size_t size() const { return size_; }

  void CopyTo(std::byte* elements) const {
    for (size_t i = 0; i < size_; ++i) {
      std::memcpy(elements + i * width_, numbers_ + i * stride_, width_);
    }
  }

 private:
  size_t width_;
  const std::byte* numbers_ = nullptr;
  size_t size_ = 0;
  size_t stride_ = 0;
};

}  // namespace ingot

#endif  // INGOT_FORMATS_TENSORS_ELEMENT_LIST_H_
