// What the driver asks of the back end for a target. The worker's side is in kernel_request.h.

#ifndef INGOT_COMPILER_DRIVER_BACKEND_H_
#define INGOT_COMPILER_DRIVER_BACKEND_H_

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/system/cpu_target.h"
#include "compiler/driver/manifest/expression_table.h"
#include "compiler/passes/pipeline.h"
#include "formats/bundle/bundle_writer.h"
#include "formats/manifest/manifest.h"

namespace ingot {

class Backend {
 public:
  // `target` is a full name, such as "cpu:x86-64-v3". Fails if it cannot be compiled for here.
  static Result<std::unique_ptr<Backend>> For(std::string_view target,
                                              Precision precision = Precision::kF32);
  virtual ~Backend() = default;

  // The target, and whatever else a kernel's code depends on: the start of each request.
  virtual std::string toolchain() const = 0;
  const TargetDescription& description() const { return description_; }

  // The target's name, less any extension that no kernel of `functions` uses.
  virtual std::string LeastTarget(std::string_view target,
                                  std::span<const mlir::func::FuncOp> functions) const {
    return std::string(target);
  }

  // Says how the kernel is launched, in a `step` that has its buffers.
  virtual void DescribeLaunch(KernelOp kernel, ExpressionTable& expressions,
                              manifest::KernelStep& step) const = 0;
  // Writes what the workers made of `program`'s kernels to `bundle`, and refers `program` to it.
  virtual Status AddCode(std::span<const std::string> objects, BundleWriter& bundle,
                         manifest::Program& program) const = 0;
  // Writes the kernel's source to `directory`, if the back end goes by way of source text.
  virtual Status DumpKernel(KernelOp kernel, const std::string& name,
                            const std::string& directory) const {
    return {};
  }

 private:
  TargetDescription description_;
};

std::unique_ptr<Backend> MakeCpuBackend(CpuTarget target);
Result<std::unique_ptr<Backend>> MakeCudaBackend(int architecture, Precision precision);

}  // namespace ingot

#endif  // INGOT_COMPILER_DRIVER_BACKEND_H_
