// Between Python's arrays and Ingot's tensors.

#ifndef INGOT_PYTHON_NATIVE_ARRAYS_H_
#define INGOT_PYTHON_NATIVE_ARRAYS_H_

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <memory>
#include <vector>

#include "ingot.hpp"
#include "ingot_dlpack.h"
#include "python/native/plain_arrays.h"

namespace ingot::python {

namespace nb = nanobind;

// CUDA's legacy default stream, as DLPack and ingot_call number it.
inline constexpr uintptr_t kDefaultStream = 1;

// Views of the arrays in a mapping from names. It keeps them alive, and needs the GIL to be made
// and destroyed. An input that is strided is viewed through a dense copy.
class Arguments {
 public:
  enum class Kind : uint8_t { kInputs, kOutputs };

  // An array on a GPU is made ready for `stream`, or for the default stream if that is 0.
  explicit Arguments(nb::handle mapping, Kind kind = Kind::kInputs, uintptr_t stream = 0);

  std::vector<ingot_argument> list() const;
  bool is_on_gpu() const;
  // The same as plain tensors, which must be in the host's memory.
  Tensors OnHost() const;
  bool Contains(const void* address) const;

 private:
  struct Argument {
    nb::object name;
    const char* text;
    DLTensor tensor;
    size_t bytes;
    // One of these two keeps the memory alive.
    nb::ndarray<nb::ro> array;
    std::unique_ptr<PlainArray> plain;
    std::shared_ptr<DLManagedTensorVersioned> dense_copy;
  };

  void Add(nb::handle name, nb::handle value, Kind kind, uintptr_t stream);
  void AddPlain(nb::handle name, const char* text, std::unique_ptr<PlainArray> array);

  std::vector<Argument> arguments_;
};

// An output on its way to NumPy. Making one needs no GIL.
class Output {
 public:
  // A copy.
  explicit Output(const ingot_tensor& tensor);
  // A read-only view, of memory that holds while `lease` lives.
  Output(const ingot_tensor& tensor, std::shared_ptr<void> lease);
  // Takes over a result of ingot_context_call that is in the host's memory.
  Output(const ingot_port& port, const std::shared_ptr<DLManagedTensorVersioned>& result);

  const char* name() const { return name_; }
  nb::object ToNumpy() const;

 private:
  const char* name_;
  ingot_type type_;
  std::vector<size_t> shape_;
  const void* data_;
  std::shared_ptr<void> owner_;
  bool is_copy_ = false;
};

[[noreturn]] void Refuse(const nb::str& message);

nb::dict ToDict(const std::vector<Output>& outputs);

}  // namespace ingot::python

#endif  // INGOT_PYTHON_NATIVE_ARRAYS_H_
