#ifndef INGOT_PYTHON_NATIVE_GENERATOR_H_
#define INGOT_PYTHON_NATIVE_GENERATOR_H_

#include <nanobind/nanobind.h>

namespace ingot::python {

// Adds the classes Generator and Request. The engine's thread never takes the GIL.
void DefineGenerator(nanobind::module_& module);

}  // namespace ingot::python

#endif  // INGOT_PYTHON_NATIVE_GENERATOR_H_
