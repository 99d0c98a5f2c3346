// LLVM's share of the work.

#ifndef INGOT_COMPILER_CODEGEN_CPU_MACHINE_CODE_H_
#define INGOT_COMPILER_CODEGEN_CPU_MACHINE_CODE_H_

#include <string>

#include "base/status.h"
#include "compiler/codegen/access.h"
#include "compiler/target/cpu.h"

namespace llvm {
class Module;
}

namespace ingot::cpu {

// Makes the processor known to LLVM. Any number of calls is harmless.
void RegisterProcessor();

// Gives a position-independent object file, or its assembly.
Result<std::string> GenerateMachineCode(llvm::Module& module, const Target& target, bool optimize,
                                        bool as_assembly);

}  // namespace ingot::cpu

#endif  // INGOT_COMPILER_CODEGEN_CPU_MACHINE_CODE_H_
