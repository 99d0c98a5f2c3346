// Gives symbols their typical sizes, and copies @predict for each. passes.td has an example.

#include <cmath>
#include <map>

#include "compiler/passes/passes.h"
#include "compiler/passes/rewrite.h"
#include "mlir/IR/Diagnostics.h"
#include "mlir/IR/Verifier.h"

namespace ingot {
namespace {

using mlir::func::FuncOp;

// Where the user names no size: the side of an image, and the length of a signal.
constexpr int64_t kUsualSide = 256;
constexpr int64_t kUsualLength = 1024;

// The sizes that one copy is for.
struct Case {
  int64_t min;
  int64_t max;
  int64_t typical;
};

using Cases = std::map<std::string, Case>;

void Impose(mlir::Operation* op, const Cases& cases) {
  SubstituteSymbols(op, [&](const Dim::Atom& symbol) -> std::optional<Dim> {
    const auto found = cases.find(symbol.name);
    if (found == cases.end()) return std::nullopt;
    const auto [min, max, typical] = found->second;
    return Dim::Symbol(symbol.name, std::max(min, symbol.range.min),
                       std::min(max, symbol.range.max), typical);
  });
}

// Neighbours meet at their geometric mean, except that 1 stands alone: there a size vanishes from
// the code. The last takes all that is left.
std::vector<Case> CasesOf(Sizes typical) {
  llvm::sort(typical);
  typical.erase(llvm::unique(typical), typical.end());
  std::vector<Case> cases;
  for (const auto [size, next] : llvm::zip(typical, llvm::drop_begin(typical))) {
    const auto middle =
        static_cast<int64_t>(std::sqrt(static_cast<double>(size) * static_cast<double>(next)));
    cases.push_back(size == 1 ? Case{1, 1, 1} : Case{0, middle, size});
  }
  cases.push_back({0, INT64_MAX, typical.back()});
  return cases;
}

Cases UsualSizes(mlir::ModuleOp module) {
  Cases cases;
  module.walk([&](ConvOp conv) {
    const Dims spatial = Dims(ShapeOf(conv.getInput())).subspan(1, conv.window().size());
    std::vector<Dim> symbols;
    for (const Dim& size : spatial) size.CollectSymbols(symbols);
    for (const Dim& symbol : symbols) {
      if (symbol.AsSymbol()->typical != 0 || IsStaticOnRank({&symbol, 1})) continue;
      cases.insert({symbol.AsSymbol()->name,
                    {0, INT64_MAX, spatial.size() == 1 ? kUsualLength : kUsualSide}});
    }
  });
  return cases;
}

// Copies `function` and all that it calls, into `copies` and before the originals.
FuncOp CopyWithCallees(FuncOp function, size_t number, std::vector<FuncOp>& copies) {
  FuncOp copy = function.clone();
  copy.setName(std::format("{}.{}", function.getName().str(), number));
  mlir::OpBuilder(function).insert(copy);
  copies.push_back(copy);
  for (mlir::Operation& op : copy.front()) {
    const auto callees = llvm::map_to_vector(CalleesOf(&op), [&](FuncOp callee) {
      return CopyWithCallees(callee, number, copies).getName();
    });
    if (auto loop = mlir::dyn_cast<WhileOp>(op)) loop.setBody(callees[0]);
    if (auto branch = mlir::dyn_cast<IfOp>(op)) {
      branch.setThen(callees[0]);
      branch.setOtherwise(callees[1]);
    }
  }
  return copy;
}

void AddCopy(FuncOp predict, const Cases& cases, size_t number) {
  std::vector<FuncOp> copies;
  FuncOp entry = CopyWithCallees(predict, number, copies);
  for (const FuncOp copy : copies) Impose(copy, cases);
  Shape guard;
  for (const Dim& symbol : SymbolsIn(predict)) {
    const auto found = cases.find(symbol.AsSymbol()->name);
    if (found == cases.end()) continue;
    if (found->second.min > symbol.range().min) guard.push_back(symbol - found->second.min);
    if (found->second.max < symbol.range().max) guard.push_back(found->second.max - symbol);
  }
  kGuardAttribute.Set(entry, DimsAttr::get(entry.getContext(), guard));

  // A model may make no sense at some sizes, as where an image is smaller than a filter. @predict
  // then serves those, and has the checks that refuse them.
  const mlir::ScopedDiagnosticHandler silence(entry.getContext(), [](mlir::Diagnostic&) {});
  const bool is_valid =
      llvm::all_of(copies, [](FuncOp copy) { return succeeded(mlir::verify(copy)); });
  for (FuncOp copy : copies) {
    if (!is_valid) {
      copy.erase();
      continue;
    }
    RewriteInOrder(copy, [](mlir::Operation*, GraphBuilder&) { return mlir::Value(); });
    RemoveUnused(copy);
    MergeEqual(copy);
  }
}

}  // namespace

#define GEN_PASS_DEF_SPECIALIZE
#include "compiler/passes/passes.h.inc"

struct SpecializePass : impl::SpecializeBase<SpecializePass> {
  using SpecializeBase::SpecializeBase;

  void Rewrite(FuncOp predict) override {
    if (predict.getName() != kPredictFunction) return;
    auto module = predict->getParentOfType<mlir::ModuleOp>();
    const std::vector<Dim> symbols = SymbolsIn(predict);
    std::vector<Cases> combinations = {UsualSizes(module)};
    for (const std::string& text : sizes) {
      const auto [name, list] = llvm::StringRef(text).rsplit('=');
      if (llvm::none_of(symbols,
                        [&](const Dim& symbol) { return symbol.AsSymbol()->name == name; }))
        continue;
      Sizes typical;
      for (const llvm::StringRef size : llvm::split(list, '@')) {
        if (size.getAsInteger(10, typical.emplace_back()) || typical.back() < 1) {
          return Fail(BadInput("'{}' is not NAME=SIZE@SIZE...", text));
        }
      }
      for (Cases& shorter : std::exchange(combinations, {})) {
        for (const Case& one : CasesOf(typical)) {
          shorter[name.str()] = one;
          combinations.push_back(shorter);
        }
      }
    }
    const std::vector<FuncOp> general = RunningFunctions(module);
    for (const auto [number, cases] : llvm::enumerate(llvm::drop_end(combinations)))
      AddCopy(predict, cases, number);
    if (combinations.back().empty()) return;
    for (const FuncOp function : general) Impose(function, combinations.back());
  }
};

}  // namespace ingot
