// Between Python's arrays and Ingot's tensors.

#ifndef INGOT_PYTHON_NATIVE_ARRAYS_H_
#define INGOT_PYTHON_NATIVE_ARRAYS_H_

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include <memory>
#include <vector>

#include "ingot.hpp"

namespace ingot::python {

namespace nb = nanobind;

// Views of the arrays in a mapping from names. It keeps them alive, and needs the GIL to be made
// and destroyed.
class Inputs {
 public:
  explicit Inputs(nb::handle mapping);

  const Tensors& tensors() const { return tensors_; }
  bool Contains(const void* address) const;

 private:
  void Add(nb::handle name, nb::handle value);

  std::vector<nb::object> names_;
  std::vector<nb::ndarray<nb::ro>> arrays_;
  Tensors tensors_;
};

// An output on its way to NumPy. Making one needs no GIL.
class Output {
 public:
  // A copy.
  explicit Output(const ingot_tensor& tensor);
  // A read-only view, of memory that holds while `lease` lives.
  Output(const ingot_tensor& tensor, std::shared_ptr<void> lease);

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

nb::dict ToDict(const std::vector<Output>& outputs);

}  // namespace ingot::python

#endif  // INGOT_PYTHON_NATIVE_ARRAYS_H_
