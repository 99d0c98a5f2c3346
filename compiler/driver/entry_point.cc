#include "compiler/driver/entry_point.h"

#include <optional>
#include <set>

#include "base/join.h"
#include "compiler/codegen/kernel_source.h"
#include "compiler/driver/expression_table.h"
#include "compiler/passes/schedule/plan_memory.h"
#include "formats/kernel_abi.h"

namespace ingot {
namespace {

using manifest::Buffer;
using manifest::ExpressionId;
using mlir::Value;

llvm::ArrayRef<int64_t> Numbers(KernelOp kernel, llvm::StringRef attribute) {
  return kernel->getAttrOfType<mlir::DenseI64ArrayAttr>(attribute);
}

class Describer {
 public:
  Describer(mlir::func::FuncOp function, manifest::EntryPoint& entry)
      : function_(function),
        entry_(entry),
        expressions_(entry),
        kernels_(llvm::to_vector(function.getOps<KernelOp>())) {
    expressions_.Of(0);  // What a field that is never set refers to.
  }

  void AddInputs() {
    for (const mlir::BlockArgument input : function_.getArguments()) {
      AddBuffer(input, {.kind = Buffer::Kind::kInput, .source = input.getArgNumber()});
      entry_.inputs.push_back(Port(ArgumentName(function_, input.getArgNumber()), input));
    }
    if (const auto frozen = function_->getAttrOfType<mlir::ArrayAttr>(kFrozenAttribute)) {
      for (const llvm::StringRef name : frozen.getAsValueRange<mlir::StringAttr>()) {
        entry_.frozen_inputs.push_back(name.str());
      }
    }
    for (RequireOp require : function_.getOps<RequireOp>()) {
      const Shape& sides = require.getSides();
      entry_.requirements.push_back(
          {expressions_.Of(sides[0] - sides[1]),
           std::format("node '{}' needs {} to equal {}", Join(NodeNames(require.getLoc()), "', '"),
                       sides[0].ToString(), sides[1].ToString())});
    }
  }

  void AddWeights(const WeightSections& sections) {
    for (WeightOp weight : function_.getOps<WeightOp>()) {
      AddBuffer(weight,
                {.kind = Buffer::Kind::kWeight, .source = sections.at(weight.getName().str())});
    }
  }

  void AddArena() {
    // A buffer's offset needs the ends of those beneath it, which may come later in the graph.
    std::vector<std::optional<ExpressionId>> ends(kernels_.size());
    for (auto stack = llvm::to_vector(llvm::reverse(llvm::seq(std::ssize(kernels_))));
         !stack.empty();) {
      const int64_t number = stack.back();
      const llvm::ArrayRef<int64_t> supports = Numbers(kernels_[number], kAboveAttribute);
      const auto open = llvm::find_if(supports, [&](int64_t support) { return !ends[support]; });
      if (open != supports.end()) {
        stack.push_back(*open);
        continue;
      }
      stack.pop_back();
      if (ends[number]) continue;
      ExpressionId offset = expressions_.Of(0);
      for (const int64_t support : supports) offset = expressions_.Larger(offset, *ends[support]);
      AddBuffer(kernels_[number], {.kind = Buffer::Kind::kArena, .offset = offset});
      const Dim room = CeilDiv(BytesOf(kernels_[number]), kBufferAlignment) * kBufferAlignment;
      ends[number] = expressions_.Sum(offset, expressions_.Of(room));
      entry_.arena_bytes = expressions_.Larger(entry_.arena_bytes, *ends[number]);
    }
  }

  void MeasurePeak() {
    std::vector<Dim> freed(kernels_.size() + 1);
    std::set<Dim> totals;
    Dim alive = 0;
    for (const auto [step, kernel] : llvm::enumerate(kernels_)) {
      Dim& at_last_use = freed[Numbers(kernel, kAliveAttribute).back()];
      at_last_use = at_last_use + BytesOf(kernel);
      alive = alive + BytesOf(kernel);
      totals.insert(alive);
      alive = alive - freed[step];
    }
    for (const Dim& total : totals) {
      entry_.peak_live_bytes = expressions_.Larger(entry_.peak_live_bytes, expressions_.Of(total));
    }
  }

  void AddSteps(const Backend& backend, const KernelSet& compiled) {
    for (KernelOp kernel : kernels_) {
      if (!compiled.positions.contains(kernel)) continue;
      manifest::Step& step = entry_.steps.emplace_back();
      step.kernel = compiled.positions.at(kernel);
      for (const Value operand : kernel.getInputs()) {
        step.buffers.push_back(buffers_.at(StorageOf(operand)));
      }
      step.buffers.push_back(buffers_.at(kernel));
      for (const Dim& symbol : SymbolsIn(kernel)) {
        step.dimensions.push_back(expressions_.Of(symbol));
      }
      backend.DescribeLaunch(kernel, expressions_, step);
      step.anchor = stringifyAnchor(kernel.getAnchor());
      step.nodes = NodesOf(kernel);
      for (const GatherOp check : ChecksOf(kernel)) {
        step.checks.push_back(Join(NodeNames(check->getLoc()), "', '"));
      }
    }
  }

  void AddOutputs() {
    for (const auto [i, output] :
         llvm::enumerate(function_.front().getTerminator()->getOperands())) {
      entry_.outputs.push_back(Port(ResultName(function_, i), output));
    }
  }

 private:
  void AddBuffer(Value value, Buffer buffer) {
    buffer.bytes = expressions_.Of(BytesOf(value));
    buffers_[value] = entry_.buffers.size();
    entry_.buffers.push_back(buffer);
  }

  manifest::Port Port(std::string name, Value value) {
    manifest::Port port{
        .name = std::move(name), .type = ElementOf(value), .buffer = buffers_.at(StorageOf(value))};
    for (const Dim& size : ShapeOf(value)) port.shape.push_back(expressions_.Of(size));
    return port;
  }

  mlir::func::FuncOp function_;
  manifest::EntryPoint& entry_;
  ExpressionTable expressions_;
  llvm::SmallVector<KernelOp> kernels_;
  llvm::DenseMap<Value, manifest::BufferId> buffers_;
};

}  // namespace

manifest::EntryPoint DescribeEntryPoint(mlir::func::FuncOp function, const Backend& backend,
                                        const KernelSet& kernels, const WeightSections& weights) {
  manifest::EntryPoint entry{.name = function.getName().str()};
  Describer describer(function, entry);
  describer.AddInputs();
  describer.AddWeights(weights);
  describer.AddArena();
  describer.MeasurePeak();
  describer.AddSteps(backend, kernels);
  describer.AddOutputs();
  return entry;
}

}  // namespace ingot
