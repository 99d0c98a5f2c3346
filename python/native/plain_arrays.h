// The short way to and from NumPy, for dense arrays of the common types. It takes a fraction of
// DLPack's time, which matters to a model that runs for a microsecond.

#ifndef INGOT_PYTHON_NATIVE_PLAIN_ARRAYS_H_
#define INGOT_PYTHON_NATIVE_PLAIN_ARRAYS_H_

#include <nanobind/nanobind.h>

#include <memory>
#include <span>

#include "ingot.hpp"

namespace ingot::python {

// It needs the GIL to be made and destroyed.
struct PlainArray {
  ~PlainArray() { PyBuffer_Release(&buffer); }

  ingot_type type{};
  Py_buffer buffer{};
};

// Null unless `value` is such an array, and aligned.
std::unique_ptr<PlainArray> AsPlainArray(nanobind::handle value);

// A new array with a copy of `data`. Null if the type is not a common one.
nanobind::object NewPlainArray(ingot_type type, std::span<const size_t> shape, const void* data);

}  // namespace ingot::python

#endif  // INGOT_PYTHON_NATIVE_PLAIN_ARRAYS_H_
