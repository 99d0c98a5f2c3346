// Joins kernels into the shared object that a bundle carries, with LLD as a library.

#ifndef INGOT_COMPILER_CODEGEN_CPU_LINKER_H_
#define INGOT_COMPILER_CODEGEN_CPU_LINKER_H_

#include <span>
#include <string>

#include "base/status.h"

namespace ingot::cpu {

Result<std::string> Link(std::span<const std::string> objects);

}  // namespace ingot::cpu

#endif  // INGOT_COMPILER_CODEGEN_CPU_LINKER_H_
