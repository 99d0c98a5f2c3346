// Hashes that tell one model from another, quickly enough for each start.

#ifndef INGOT_PYTHON_NATIVE_DIGEST_H_
#define INGOT_PYTHON_NATIVE_DIGEST_H_

#include <nanobind/nanobind.h>

namespace ingot::python {

// Defines `digest` of bytes and `digest_file` of a descriptor, which agree for equal contents.
void DefineDigests(nanobind::module_& module);

}  // namespace ingot::python

#endif  // INGOT_PYTHON_NATIVE_DIGEST_H_
