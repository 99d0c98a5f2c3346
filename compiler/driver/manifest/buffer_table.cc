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
  const std::vector<mlir::Operation*> writers = WritersOf(function);
  Frame& frame = frames_[function] = {.base = base};
  frame.ends.resize(writers.size());
  for (auto stack = llvm::to_vector(llvm::reverse(llvm::seq(std::ssize(writers))));
       !stack.empty();) {
    const int64_t number = stack.back();
    mlir::Operation* writer = writers[number];
    const llvm::ArrayRef<int64_t> supports = kAboveAttribute.Of(writer).asArrayRef();
    const auto open =
        llvm::find_if(supports, [&](int64_t support) { return !frame.ends[support]; });
    if (open != supports.end()) {
      stack.push_back(*open);
      continue;
    }
    stack.pop_back();
    if (frame.ends[number]) continue;
    const Value result = writer->getResult(0);
    const ExpressionId offset = StartOf(writer);
    const auto replaced = kOverwritesAttribute.Of(writer);
    Set(result, replaced ? Of(function.getArgument(replaced.getInt()))
                         : Add(result, {.kind = Buffer::Kind::kArena, .offset = offset}));
    const Dim room = CeilDiv(ArenaBytesOf(writer), kBufferAlignment) * kBufferAlignment;
    frame.ends[number] = expressions_.Sum(offset, expressions_.Of(room));
    entry_.arena_bytes = expressions_.Larger(entry_.arena_bytes, *frame.ends[number]);
  }
}

ExpressionId BufferTable::StartOf(mlir::Operation* op) {
  const Frame& frame = frames_.at(op->getParentOp());
  ExpressionId start = frame.base;
  for (const int64_t support : kAboveAttribute.Of(op).asArrayRef()) {
    start = expressions_.Larger(start, *frame.ends[support]);
  }
  return start;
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
  std::map<int64_t, Dim> freed;
  std::set<Dim> totals;
  Dim alive = 0;
  for (int64_t step = 0; mlir::Operation* writer : WritersOf(function)) {
    Dim& at_last_use = freed[kLifetimeAttribute.Of(writer).getLast()];
    at_last_use = at_last_use + ArenaBytesOf(writer);
    alive = alive + ArenaBytesOf(writer);
    totals.insert(alive);
    alive = alive - freed[step++];
  }
  return totals;
}

}  // namespace ingot
