// A program that runs on the host's processor.

#ifndef INGOT_RUNTIME_CPU_CPU_PROGRAM_H_
#define INGOT_RUNTIME_CPU_CPU_PROGRAM_H_

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "base/libraries/memory_library.h"
#include "base/libraries/op_library.h"
#include "base/status.h"
#include "formats/abi/kernel_abi.h"
#include "formats/bundle/bundle.h"
#include "formats/manifest/manifest.h"
#include "runtime/device.h"

namespace ingot {

class CpuProgram final : public LoadedProgram {
 public:
  // `program` is one of the bundle's, which must outlive the result.
  static Result<std::unique_ptr<CpuProgram>> Load(const Bundle& bundle,
                                                  const manifest::Program& program);

  Kernel kernel(const manifest::KernelStep& step) const { return kernels_[step.kernel]; }
  void* callee(const manifest::KernelStep& step) const { return callees_.at(&step); }

  Bytes weight(manifest::SectionId section) const override { return weights_.at(section).bytes; }
  Result<std::unique_ptr<Device>> OpenDevice(int threads) const override;

 private:
  explicit CpuProgram(const manifest::Program& program) : LoadedProgram(program, "CPU") {}

  Status LoadCallees(const manifest::EntryPoint& entry);

  Bundle::Sections weights_;
  std::optional<MemoryLibrary> library_;
  std::vector<Kernel> kernels_;
  std::map<manifest::SectionId, OpLibrary> op_libraries_;
  std::map<const manifest::KernelStep*, void*> callees_;
};

}  // namespace ingot

#endif  // INGOT_RUNTIME_CPU_CPU_PROGRAM_H_
