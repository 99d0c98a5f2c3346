// A kernel as the pool sees it: a request, with a name for people and an estimate of its time.

#ifndef INGOT_COMPILER_DRIVER_KERNELS_KERNEL_JOB_H_
#define INGOT_COMPILER_DRIVER_KERNELS_KERNEL_JOB_H_

#include <string>

#include "compiler/pool/job.h"
#include "ops/model.h"

namespace ingot {

Job KernelJob(KernelOp kernel, std::string request);

}  // namespace ingot

#endif  // INGOT_COMPILER_DRIVER_KERNELS_KERNEL_JOB_H_
