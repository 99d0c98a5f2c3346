#include "compiler/codegen/kernel_source.h"

#include <algorithm>

#include "mlir/IR/AttrTypeSubElements.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/Parser/Parser.h"
#include "ops/reads.h"

namespace ingot {
namespace {

// The new names sort as the old ones did, so every expression keeps its canonical form.
void RenameSymbols(mlir::Operation* op, const std::vector<Dim>& symbols) {
  SubstituteSymbols(op, [&](const Dim::Atom& symbol) {
    const auto place =
        std::ranges::find(symbols, symbol.name, [](const Dim& s) { return s.AsSymbol()->name; });
    return Dim::Symbol(std::format("s{:02}", place - symbols.begin()), symbol.range.min,
                       symbol.range.max, symbol.typical);
  });
}

}  // namespace

std::string KernelSource(KernelOp kernel) {
  mlir::OpBuilder builder(kernel.getContext());
  mlir::OwningOpRef<mlir::func::FuncOp> function = builder.create<mlir::func::FuncOp>(
      kernel.getLoc(), "kernel",
      builder.getFunctionType(kernel.getInputs().getTypes(), kernel.getResultTypes()));
  builder.setInsertionPointToStart(function->addEntryBlock());
  auto copy = mlir::cast<KernelOp>(builder.clone(*kernel));
  copy->setOperands(function->getArguments());
  copy->setDiscardableAttrs(builder.getDictionaryAttr({}));
  copy.removeStopAttr();
  builder.create<mlir::func::ReturnOp>(kernel.getLoc(), copy.getResults());
  if (const std::vector<Dim> symbols = SymbolsIn(kernel); !symbols.empty()) {
    RenameSymbols(*function, symbols);
  }

  std::string text;
  llvm::raw_string_ostream stream(text);
  function->print(stream, mlir::OpPrintingFlags().assumeVerified().useLocalScope());
  return text + "\n";
}

Result<ParsedKernel> ParseKernelSource(std::string_view source, mlir::MLIRContext& context) {
  std::string errors;
  const mlir::ScopedDiagnosticHandler handler(
      &context, [&](mlir::Diagnostic& error) { errors += error.str(); });
  ParsedKernel parsed{mlir::parseSourceString<mlir::ModuleOp>(std::string(source), &context)};
  if (!parsed.module) return BadInput("the kernel's source is not valid: {}", errors);
  parsed.module->walk([&](KernelOp kernel) { parsed.kernel = kernel; });
  if (!parsed.kernel) return BadInput("the source holds no kernel");
  return parsed;
}

std::vector<std::string> NodesOf(KernelOp kernel) {
  // Equal constants are shared, so their locations are those of whichever node came first.
  llvm::SmallVector<mlir::Location> locations;
  for (mlir::Operation& op : kernel.getBody()->without_terminator()) {
    if (!SplatOf(op.getResult(0))) locations.push_back(op.getLoc());
  }
  return NodeNames(locations.empty() ? kernel.getLoc()
                                     : mlir::FusedLoc::get(kernel.getContext(), locations));
}

std::vector<mlir::Operation*> ChecksOf(KernelOp kernel) {
  std::vector<mlir::Operation*> checks;
  for (mlir::Operation& op : *kernel.getBody()) {
    if (mlir::isa<GatherOp, ScatterOp, ExternalOp>(op)) checks.push_back(&op);
  }
  return checks;
}

}  // namespace ingot
