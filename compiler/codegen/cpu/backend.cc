#include "compiler/codegen/cpu/backend.h"

#include "compiler/codegen/cpu/contractions/contraction.h"
#include "compiler/codegen/cpu/emitters/emitters.h"
#include "compiler/codegen/cpu/emitters/streams.h"
#include "compiler/codegen/cpu/machine_code.h"
#include "compiler/codegen/kernel_source.h"
#include "llvm/IR/LLVMContext.h"
#include "llvm/IR/Module.h"
#include "mlir/Conversion/ArithToLLVM/ArithToLLVM.h"
#include "mlir/Conversion/ControlFlowToLLVM/ControlFlowToLLVM.h"
#include "mlir/Conversion/LLVMCommon/ConversionTarget.h"
#include "mlir/Conversion/LLVMCommon/TypeConverter.h"
#include "mlir/Conversion/MathToLLVM/MathToLLVM.h"
#include "mlir/Conversion/SCFToControlFlow/SCFToControlFlow.h"
#include "mlir/Conversion/VectorToLLVM/ConvertVectorToLLVM.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlow.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/Dialect/Vector/Transforms/LoweringPatterns.h"
#include "mlir/IR/Verifier.h"
#include "mlir/Target/LLVMIR/Dialect/Builtin/BuiltinToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Dialect/LLVMIR/LLVMToLLVMIRTranslation.h"
#include "mlir/Target/LLVMIR/Export.h"

namespace ingot::cpu {
namespace {

mlir::LogicalResult LowerToLlvmDialect(mlir::ModuleOp module) {
  mlir::MLIRContext* context = module.getContext();
  const mlir::LLVMTypeConverter types(context);
  mlir::RewritePatternSet patterns(context);
  mlir::populateSCFToControlFlowConversionPatterns(patterns);
  mlir::cf::populateControlFlowToLLVMConversionPatterns(types, patterns);
  mlir::arith::populateArithToLLVMConversionPatterns(types, patterns);
  mlir::populateMathToLLVMConversionPatterns(types, patterns);
  mlir::vector::populateVectorBroadcastLoweringPatterns(patterns);
  mlir::populateVectorToLLVMConversionPatterns(types, patterns);
  mlir::LLVMConversionTarget target(*context);
  target.addLegalOp<mlir::ModuleOp>();
  return mlir::applyFullConversion(module, target, std::move(patterns));
}

}  // namespace

void PrepareContext(mlir::MLIRContext& context) {
  LoadGraphDialects(context);
  context
      .loadDialect<mlir::arith::ArithDialect, mlir::cf::ControlFlowDialect, mlir::LLVM::LLVMDialect,
                   mlir::math::MathDialect, mlir::scf::SCFDialect, mlir::vector::VectorDialect>();
  mlir::registerBuiltinDialectTranslation(context);
  mlir::registerLLVMDialectTranslation(context);
}

Target LeastTarget(KernelOp kernel, const Target& target) {
  // The instructions for bf16 flush tiny numbers to zero, which only a kernel that multiplies may
  // do.
  const bool multiplies = llvm::is_contained(
      {Anchor::kContraction, Anchor::kWindow, Anchor::kAttention}, kernel.getAnchor());
  const auto has_bf16 = [](mlir::Operation& op) {
    return llvm::any_of(op.getOperands(),
                        [](mlir::Value input) { return ElementOf(input) == ElementType::kBF16; });
  };
  // A processor that has AMX has the other two.
  Target least{{.level = target.level,
                .bf16 = (target.bf16 || target.amx) && multiplies &&
                        llvm::any_of(*kernel.getBody(), has_bf16)}};
  bool multiplies_integers = llvm::any_of(kernel.getOps<QuantizedDotOp>(),
                                          std::mem_fn(&QuantizedDotOp::multiplies_integers));
  if (Contraction::IsAnchorOf(kernel) || HasExpansion(kernel)) {
    const Contraction product(AnchorsOf(kernel).front());
    least.amx = !HasExpansion(kernel) && product.AmxStep(target).has_value();
    multiplies_integers = !least.amx && product.in_words() && !IsFloat(*product.in_words());
  }
  least.vnni = (target.vnni || target.amx) && multiplies_integers;
  return least;
}

Result<std::string> CompileKernel(KernelOp kernel, const std::string& name, const Target& allowed,
                                  bool optimize, Output output) {
  const Target target = LeastTarget(kernel, allowed);
  mlir::OwningOpRef<mlir::ModuleOp> module =
      mlir::ModuleOp::create(mlir::UnknownLoc::get(kernel.getContext()));
  const std::unique_ptr<Emitter> emitter = Emitter::For(kernel, target);
  Code code(*module, name, SymbolsIn(kernel), target);
  emitter->EmitEntry(code);
  code.ForEachTask(emitter->launch().tasks,
                   [&](const Dim& task) { emitter->EmitTask(code, task); });
  emitter->EmitExit(code);
  FinishStores(code, kernel);

  std::string text;
  if (output == Output::kMlir) {
    llvm::raw_string_ostream(text) << *module;
    return text;
  }
  const mlir::ScopedDiagnosticHandler handler(
      kernel.getContext(), [&](mlir::Diagnostic& error) { text += error.str(); });
  llvm::LLVMContext context;
  std::unique_ptr<llvm::Module> lowered;
  if (succeeded(mlir::verify(*module)) && succeeded(LowerToLlvmDialect(*module))) {
    lowered = mlir::translateModuleToLLVMIR(*module, context, "kernel");
  }
  if (!lowered) return Failed("the emitted code is not valid: {}", text);
  return GenerateMachineCode(*lowered, target, optimize, output == Output::kAssembly);
}

}  // namespace ingot::cpu
