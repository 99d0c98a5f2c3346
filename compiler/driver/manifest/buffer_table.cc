#include "compiler/driver/manifest/buffer_table.h"

#include "compiler/passes/schedule/plan_memory.h"
#include "formats/abi/kernel_abi.h"

namespace ingot {

using manifest::Buffer;
using manifest::ExpressionId;
using mlir::Value;

BufferTable::Id BufferTable::Of(Value value) const { return ids_.at(StorageOf(value)); }

BufferTable::Id BufferTable::Add(Value value, Buffer buffer) {
  buffer.bytes = expressions_.Of(BytesOf(value));
  entry_.buffers.push_back(buffer);
  return entry_.buffers.size() - 1;
}

void BufferTable::AddInput(Value value, uint32_t position) {
  Set(value, Add(value, {.kind = Buffer::Kind::kInput, .source = position}));
}

void BufferTable::AddParameter(Value value, uint32_t position) {
  Set(value, Add(value, {.kind = Buffer::Kind::kParameter, .source = position}));
}

void BufferTable::AddFunction(mlir::func::FuncOp function, ExpressionId base) {
  for (WeightOp weight : function.getOps<WeightOp>()) {
    const std::string name = weight.getName().str();
    const std::vector<manifest::SectionId>& shards = sections_.at(name);
    Buffer buffer{.kind = Buffer::Kind::kWeight, .source = shards.front(), .prepared = name};
    if (!llvm::all_equal(shards)) buffer.shards = shards;
    Set(weight, Add(weight, buffer));
  }

  // A buffer's offset needs the ends of those beneath it, which may come later in the graph.
  const std::vector<PlannedBuffer> planned = BuffersOf(function);
  Frame& frame = frames_[function] = {.base = base};
  frame.ends.resize(planned.size());
  for (auto stack = llvm::to_vector(llvm::reverse(llvm::seq(std::ssize(planned))));
       !stack.empty();) {
    const int64_t number = stack.back();
    const auto& [result, place] = planned[number];
    const llvm::ArrayRef<int64_t> supports = place.getAbove();
    const auto open =
        llvm::find_if(supports, [&](int64_t support) { return !frame.ends[support]; });
    if (open != supports.end()) {
      stack.push_back(*open);
      continue;
    }
    stack.pop_back();
    if (frame.ends[number]) continue;
    const ExpressionId offset = StartAbove(frame, supports);
    Set(result, InArena(result, offset));
    const int64_t granule = BytesOf(result).is_constant() ? kBufferAlignment : dynamic_granule_;
    const Dim room = CeilDiv(BytesOf(result), granule) * granule;
    frame.ends[number] = expressions_.Sum(offset, expressions_.Of(room));
    entry_.arena_bytes = expressions_.Larger(entry_.arena_bytes, *frame.ends[number]);
  }
}

ExpressionId BufferTable::StartOf(mlir::Operation* call) {
  return StartAbove(frames_.at(call->getParentOp()), kAboveAttribute.Of(call));
}

ExpressionId BufferTable::StartAbove(const Frame& frame, llvm::ArrayRef<int64_t> supports) {
  ExpressionId start = frame.base;
  for (const int64_t support : supports) start = expressions_.Larger(start, *frame.ends[support]);
  return start;
}

BufferTable::Id BufferTable::InArena(Value value, ExpressionId offset) {
  return Add(value, {.kind = Buffer::Kind::kArena, .offset = offset});
}

BufferTable::Id BufferTable::InVariable(uint32_t variable, Value value, const Dim& offset) {
  return Add(
      value,
      {.kind = Buffer::Kind::kVariable, .source = variable, .offset = expressions_.Of(offset)});
}

std::optional<uint32_t> BufferTable::VariableOf(Value value) const {
  const Buffer& buffer = entry_.buffers[Of(value)];
  return buffer.kind == Buffer::Kind::kVariable ? std::optional(buffer.source) : std::nullopt;
}

std::set<Dim> LiveBytes(mlir::func::FuncOp function) {
  std::multimap<int64_t, Dim> alive;  // By the last launch to read each.
  std::set<Dim> totals;
  Dim total = 0;
  for (const auto& [result, place] : BuffersOf(function)) {
    while (!alive.empty() && alive.begin()->first < place.getFirst())
      total = total - alive.extract(alive.begin()).mapped();
    alive.emplace(place.getLast(), BytesOf(result));
    total = total + BytesOf(result);
    totals.insert(total);
  }
  return totals;
}

}  // namespace ingot
