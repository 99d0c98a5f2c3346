// A CPU program is one shared object, whose kernels run as ranges of tasks.

#include "base/files/file.h"
#include "compiler/codegen/cpu/backend.h"
#include "compiler/codegen/cpu/emitters/emitters.h"
#include "compiler/codegen/cpu/linker.h"
#include "compiler/driver/backend.h"
#include "formats/abi/kernel_abi.h"

namespace ingot {
namespace {

class CpuBackend : public Backend {
 public:
  explicit CpuBackend(CpuTarget target) : target_{target} {}

  std::string toolchain() const override { return Name(target_); }

  std::string LeastTarget(std::string_view,
                          std::span<const mlir::func::FuncOp> functions) const override {
    CpuTarget least{target_.level};
    for (mlir::func::FuncOp function : functions) {
      for (const KernelOp kernel : function.getOps<KernelOp>()) {
        const cpu::Target needed = cpu::LeastTarget(kernel, target_);
        least.vnni |= needed.vnni;
        least.bf16 |= needed.bf16;
        least.amx |= needed.amx;
      }
    }
    return Name(least);
  }

  void DescribeLaunch(KernelOp kernel, ExpressionTable& expressions,
                      manifest::KernelStep& step) const override {
    const cpu::Launch launch = cpu::Emitter::For(kernel, target_)->launch();
    step.cpu.tasks = expressions.Of(launch.tasks);
    step.cpu.scratch_bytes = expressions.Of(launch.scratch_bytes);
    step.cpu.cycles = expressions.Of(launch.cycles);
  }

  Status AddCode(std::span<const std::string> objects, BundleWriter& bundle,
                 manifest::Program& program) const override {
    program.kernel_abi = kKernelAbiVersion;
    INGOT_ASSIGN_OR_RETURN(const std::string library, cpu::Link(objects));
    INGOT_ASSIGN_OR_RETURN(program.code, bundle.AddSection(AsBytes(library)));
    return {};
  }

 private:
  cpu::Target target_;
};

}  // namespace

std::unique_ptr<Backend> MakeCpuBackend(CpuTarget target) {
  return std::make_unique<CpuBackend>(target);
}

}  // namespace ingot
