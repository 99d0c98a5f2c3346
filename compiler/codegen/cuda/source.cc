#include "compiler/codegen/cuda/source.h"

#include "base/text/join.h"
#include "compiler/codegen/cuda/embedded.h"
#include "compiler/codegen/cuda/emitters.h"
#include "llvm/ADT/StringExtras.h"
#include "ops/model.h"

namespace ingot::cuda {
namespace {

std::string Parameters(KernelOp kernel, const Launch& launch) {
  std::vector<std::string> parameters;
  // A tied result has its operand's address.
  const auto pointer = [](bool is_tied) { return is_tied ? "*" : "* __restrict__"; };
  for (const auto [i, operand] : llvm::enumerate(kernel.getInputs())) {
    parameters.push_back(std::format("const {}{} {}", Name(ElementOf(operand)),
                                     pointer(kernel.IsTied(i)), Code::Operand(i)));
  }
  for (const auto [i, result] : llvm::enumerate(kernel.getResults())) {
    parameters.push_back(std::format("{}{} {}", Name(ElementOf(result)),
                                     pointer(kernel.TieOf(i).has_value()), Code::Result(i)));
  }
  for (size_t i = 0, count = SymbolsIn(kernel).size() + launch.hoisted.size(); i < count; ++i) {
    parameters.push_back(std::format("i64 {}", Code::Dimension(i)));
  }
  parameters.emplace_back("Fault* fault, char* scratch, i64 round");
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
      kDeviceLibrary, stringifyAnchor(kernel.getAnchor()).str(),
      Join(llvm::to_vector_of<mlir::Value>(kernel.getResults()), " and ",
           [](mlir::Value result) { return ToString(TypeOf(result)); }),
      launch.threads, name, Parameters(kernel, launch), code.text());
}

}  // namespace ingot::cuda
