#include "compiler/passes/sharding/layout_record.h"

#include "compiler/passes/sharding/layout_text.h"
#include "ops/reads.h"

namespace ingot::sharding {
namespace {

using mlir::Value;

std::string NameOf(mlir::Operation* op) {
  if (mlir::isa<mlir::func::ReturnOp>(op)) return "the end of the call";
  const std::vector<std::string> names = NodeNames(op->getLoc());
  return names.empty() ? op->getName().stripDialect().str() : std::format("'{}'", names.back());
}

ShardingAttr ShardingOf(Value whole, const Layout& layout) {
  mlir::Builder builder(whole.getContext());
  const auto splits = llvm::map_to_vector(layout.splits(), [&](const Split& split) {
    const int64_t extent = split.extent.is_constant() ? split.extent.constant() : 0;
    return builder.getAttr<SplitAttr>(split.axis, split.stride.constant(), extent, split.sub_axis);
  });
  return builder.getAttr<ShardingAttr>(builder.getAttr<DimsAttr>(ShapeOf(whole)), splits);
}

}  // namespace

void LayoutRecord::Argument(unsigned position, const Layout& layout) {
  const Value whole = function_.getArgument(position);
  if (!layout.empty()) {
    kShardingAttribute.SetOnArgument(function_, position, ShardingOf(whole, layout));
  }
  const char* kind = NextOf(function_, position) ? "state" : "input";
  Describe(ParameterOf(function_, position) ? "weight" : kind, ArgumentName(function_, position),
           Text(whole, layout));
}

void LayoutRecord::Result(unsigned position, const Layout& layout, bool is_output) {
  const Value whole = function_.front().getTerminator()->getOperand(position);
  if (!layout.empty()) {
    kShardingAttribute.SetOnResult(function_, position, ShardingOf(whole, layout));
  }
  if (is_output) Describe("output", ResultName(function_, position), Text(whole, layout));
}

void LayoutRecord::Weight(WeightOp weight, const Layout& layout) {
  Describe("weight", weight.getName().str(), Text(weight, layout));
}

// A node is best told by its first anchor, and else by its first operation. The optimiser's
// operations bear the names of their weights.
void LayoutRecord::Operation(mlir::Operation* op, const Layout& layout, SubAxisSet summed) {
  const std::vector<std::string> names = NodeNames(op->getLoc());
  if (names.empty() || op->getNumResults() != 1 || mlir::isa<MarkOp>(op) ||
      places_.contains({"weight", names.back()})) {
    return;
  }
  const bool replaces = !IsPointwise(op) && heavy_.insert(names.back()).second;
  Describe("node", names.back(), Text(op->getResult(0), layout, summed), replaces);
}

void LayoutRecord::Finish() {
  kLayoutsAttribute.Set(function_, mlir::ArrayAttr::get(function_.getContext(), notes_));
}

std::string LayoutRecord::Cause(Value value, const Layout& from, SubAxisSet summed,
                                mlir::Operation* reader, const Layout& to) const {
  const auto argument = mlir::dyn_cast<mlir::BlockArgument>(value);
  const std::string source =
      argument ? std::format("'{}' is", ArgumentName(function_, argument.getArgNumber()))
               : NameOf(value.getDefiningOp()) + " gives";
  return std::format("{} {}, and {} takes {}", source, Text(value, from, summed), NameOf(reader),
                     Text(value, to));
}

std::string LayoutRecord::Text(Value whole, const Layout& layout, SubAxisSet summed) const {
  return std::format("{}{}{}", Name(ElementOf(whole)), LayoutText(ShapeOf(whole), layout, mesh_),
                     summed == 0 ? "" : " as partial sums over " + mesh_.NameOf(SubAxesIn(summed)));
}

void LayoutRecord::Describe(const std::string& kind, const std::string& name,
                            const std::string& text, bool replaces) {
  const auto [place, is_new] = places_.try_emplace({kind, name}, notes_.size());
  if (!is_new && !replaces) return;
  mlir::Builder builder(function_);
  (is_new ? notes_.emplace_back() : notes_[place->second]) = builder.getAttr<LayoutNoteAttr>(
      builder.getStringAttr(kind), builder.getStringAttr(name), builder.getStringAttr(text));
}

std::string CauseOfCombining(mlir::Operation* op) {
  return NameOf(op) + " combines the parts of an axis that is split";
}

}  // namespace ingot::sharding
