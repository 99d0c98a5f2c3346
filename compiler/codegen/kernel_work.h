// The arithmetic and the memory traffic that a kernel cannot avoid, by which a profile judges it.

#ifndef INGOT_COMPILER_CODEGEN_KERNEL_WORK_H_
#define INGOT_COMPILER_CODEGEN_KERNEL_WORK_H_

#include <vector>

#include "ops/model.h"

namespace ingot {

struct KernelWork {
  // A multiply-add is two, and any other function of an element is one, however long it takes.
  Dim operations;
  // In bytes, for each input and then for the result. An element that is read twice counts once.
  std::vector<Dim> traffic;
};

KernelWork WorkOf(KernelOp kernel);

}  // namespace ingot

#endif  // INGOT_COMPILER_CODEGEN_KERNEL_WORK_H_
