#include "compiler/codegen/cpu/machine_code.h"

#include <memory>

#include "llvm/IR/LegacyPassManager.h"
#include "llvm/IR/Module.h"
#include "llvm/MC/TargetRegistry.h"
#include "llvm/Passes/PassBuilder.h"
#include "llvm/Support/CommandLine.h"
#include "llvm/Support/TargetSelect.h"
#include "llvm/Target/TargetMachine.h"

namespace ingot::cpu {
namespace {

// Emitters have vectorised, blocked and unrolled already. What is left is to tidy up addresses.
constexpr const char* kPasses =
    "function(early-cse,simplifycfg,instcombine<no-verify-fixpoint>,loop-mssa(loop-rotate,licm),"
    "early-cse<memssa>,simplifycfg,adce)";

void Optimize(llvm::Module& module, llvm::TargetMachine& machine) {
  llvm::LoopAnalysisManager loops;
  llvm::FunctionAnalysisManager functions;
  llvm::CGSCCAnalysisManager call_graphs;
  llvm::ModuleAnalysisManager modules;
  llvm::PassBuilder builder(&machine);
  builder.registerLoopAnalyses(loops);
  builder.registerFunctionAnalyses(functions);
  builder.registerCGSCCAnalyses(call_graphs);
  builder.registerModuleAnalyses(modules);
  builder.crossRegisterProxies(loops, functions, call_graphs, modules);
  llvm::ModulePassManager passes;
  llvm::cantFail(builder.parsePassPipeline(passes, kPasses));
  passes.run(module, modules);
}

// Emitters order a register block so that it just fits. LLVM's scheduler may hoist loads across its
// steps and then spill the sums, which halves the speed. An x86 core reorders well enough itself.
void KeepEmittedOrder() {
  static const bool kIsSet =
      !llvm::cl::getRegisteredOptions().lookup("enable-misched")->addOccurrence(0, "", "false");
  assert(kIsSet);
}

// In LLVM's terms.
struct Processor {
  const char* triple;
  std::string name;
  std::string features;
};

// Also registers LLVM's back end for it.
Processor Prepare(const Target& target) {
  if (target.is_arm()) {
    LLVMInitializeAArch64TargetInfo();
    LLVMInitializeAArch64Target();
    LLVMInitializeAArch64TargetMC();
    LLVMInitializeAArch64AsmPrinter();
    return {"aarch64-unknown-linux-gnu", "generic", "+neon"};
  }
  RegisterProcessor();
  const auto sign = [](bool has) { return has ? '+' : '-'; };
  return {"x86_64-unknown-linux-gnu", ArchitectureName(target.level),
          std::format("{0}avx512vnni,{1}avx512bf16,{2}amx-int8,{2}amx-bf16", sign(target.vnni),
                      sign(target.bf16), sign(target.amx))};
}

}  // namespace

void RegisterProcessor() {
  LLVMInitializeX86TargetInfo();
  LLVMInitializeX86Target();
  LLVMInitializeX86TargetMC();
  LLVMInitializeX86AsmPrinter();
}

Result<std::string> GenerateMachineCode(llvm::Module& module, const Target& target, bool optimize,
                                        bool as_assembly) {
  const Processor processor = Prepare(target);
  if (!target.is_arm()) KeepEmittedOrder();
  const llvm::Triple triple(processor.triple);
  std::string error;
  const llvm::Target* backend = llvm::TargetRegistry::lookupTarget(triple, error);
  if (backend == nullptr) return Failed("{}", error);
  const std::unique_ptr<llvm::TargetMachine> machine(backend->createTargetMachine(
      triple, processor.name, processor.features, {}, llvm::Reloc::PIC_, llvm::CodeModel::Small,
      optimize ? llvm::CodeGenOptLevel::Default : llvm::CodeGenOptLevel::None));

  module.setTargetTriple(triple);
  module.setDataLayout(machine->createDataLayout());
  for (llvm::Function& function : module) {
    function.setDoesNotThrow();
    function.addFnAttr("prefer-vector-width", std::to_string(8 * target.vector_bytes()));
  }
  if (optimize) Optimize(module, *machine);

  llvm::SmallString<0> bytes;
  llvm::raw_svector_ostream stream(bytes);
  llvm::legacy::PassManager passes;
  const auto type =
      as_assembly ? llvm::CodeGenFileType::AssemblyFile : llvm::CodeGenFileType::ObjectFile;
  if (machine->addPassesToEmitFile(passes, stream, nullptr, type)) {
    return Failed("LLVM cannot write code for {}", Name(target));
  }
  passes.run(module);
  return std::string(bytes);
}

}  // namespace ingot::cpu
