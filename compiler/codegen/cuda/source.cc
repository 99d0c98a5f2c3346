#include "compiler/codegen/cuda/source.h"

#include "compiler/codegen/cuda/embedded.h"
#include "compiler/codegen/cuda/emitters.h"
#include "llvm/ADT/StringExtras.h"
#include "ops/model.h"

namespace ingot::cuda {
namespace {

std::string Parameters(KernelOp kernel) {
  std::vector<std::string> parameters;
  for (const auto [i, operand] : llvm::enumerate(kernel.getInputs())) {
    parameters.push_back(
        std::format("const {}* __restrict__ {}", Name(ElementOf(operand)), Code::Operand(i)));
  }
  parameters.push_back(std::format("{}* __restrict__ {}", Name(ElementOf(kernel)), Code::kResult));
  for (size_t i = 0, count = SymbolsIn(kernel).size(); i < count; ++i) {
    parameters.push_back(std::format("i64 {}", Code::Dimension(i)));
  }
  parameters.emplace_back("Fault* fault");
  return llvm::join(parameters, ",\n    ");
}

}  // namespace

std::string PrintKernel(KernelOp kernel, const std::string& name) {
  const std::unique_ptr<Emitter> emitter = Emitter::For(kernel);
  const Launch launch = emitter->launch();
  Code code(kernel, launch);
  emitter->Emit(code);
  return std::format(
      "{}namespace ingot {{\n\n// A {} kernel that makes {}.\nKERNEL({}) {}(\n    {}) {{\n{}}}\n\n"
      "}}  // namespace ingot\n",
      kDeviceLibrary, stringifyAnchor(kernel.getAnchor()).str(), ToString(kernel.getType()),
      launch.threads, name, Parameters(kernel), code.text());
}

}  // namespace ingot::cuda
