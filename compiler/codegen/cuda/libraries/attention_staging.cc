// The rounds of an attention's kernel before cuDNN's call and after it.

#include "compiler/codegen/cuda/attention/attention_batch.h"
#include "compiler/codegen/cuda/libraries/attention_call.h"
#include "compiler/codegen/cuda/libraries/pages.h"
#include "compiler/codegen/cuda/planning.h"
#include "compiler/codegen/cuda/team.h"

namespace ingot::cuda {
namespace {

using Diagonal = manifest::LibraryCall::Diagonal;
using enum ElementType;

// Past this, a log-sum-exp has lost digits that the weights need, or a mask has swallowed it.
std::string IsPlain(const Val& log_sum_exp) {
  return std::format("Abs({}) < 4096", log_sum_exp.name);
}

void Store(Code& code, const View& view, const Dim& offset, const std::string& value) {
  code.Store(Code::Scratch(view.type), view.offset + offset, code.Define(view.type, 1, value));
}

// Stores whether `flag` is set in any thread of the block.
void StoreAny(Code& code, const View& view, const Dim& offset, const Val& flag) {
  const Val any = Team{kBlockThreads}.Reduce(code, Fn::kMax, flag);
  code.IfBelow(code.thread(), 1, [&](const Dim&) { Store(code, view, offset, any.name); });
}

// All threads of a block have the same number.
void ForEachByBlock(Code& code, const Dim& count, Code::BodyAt body) {
  code.Scope(std::format("for (i64 next = Block(); next < {}; next += Blocks())", code.Of(count)),
             [&] { body(code.Bind("next", count)); });
}

}  // namespace

void AttentionCall::Prepare(Code& code) const {
  if (const View* bias = call_.Find(Role::kBias); bias != nullptr && !bias->buffer)
    PrepareBias(code, *bias);
  if (call_.Find(Role::kKeyLengths) != nullptr) PrepareLengths(code);
  if (const View* pages = call_.Find(Role::kKeyPages)) PreparePages(code, op_.keys(), *pages);
  if (const View* pages = call_.Find(Role::kValuePages)) PreparePages(code, op_.values(), *pages);
  if (op_.is_gradient()) PrepareStatistics(code);
}

// The score of a product of zero, at [sequence, head, query, key].
Val AttentionCall::BiasOf(Code& code, const Index& at) const {
  const Dim batch = code.Let(at[0] * key_heads_ + FloorDiv(at[1], group_), sequences_ * key_heads_);
  const Dim row = code.Let(Mod(at[1], group_) * queries_ + at[2], group_ * queries_);
  const AttentionBatch scores(code, op_, batch);
  const Val value = code.Define(kF32, 1, "-Infinity()");
  code.IfBelow(at[3], keys_, [&](const Dim& key) {
    Elements elements(code, 1);
    const Val product = Zero(kF32);
    const std::string score = scores.Compute(elements, op_.score(), row, key, &product);
    std::string stays = bias_has_range_ ? scores.Sees(RangeInBias(code, batch, row), key) : "true";
    for (const auto& [condition, holds] : masks_) {
      stays += std::format(" && {} == {}", scores.Compute(elements, condition, row, key), holds);
    }
    code.Line("if ({}) {} = {};", stays, value.name, score);
  });
  return value;
}

// A block takes a row at a time. The half type rounds the weights anyway, so a bias may lose about
// as much as they do. One such as ALiBi's, which grows with the position, loses far more.
void AttentionCall::PrepareBias(Code& code, const View& bias) const {
  Shape rows = Join({Dims(bias.sizes).first(3)});
  for (const auto [size, stride] : llvm::zip(rows, bias.strides)) size = stride == 0 ? 1 : size;
  const Dim pitch = CeilDiv(keys_, FullLanes(bias.type)) * FullLanes(bias.type);
  const std::string_view tolerance = bias.type == kF16 ? "0x1p-9f" : "0x1p-6f";
  ForEachByBlock(code, Product(rows), [&](const Dim& number) {
    const Val is_coarse = code.Declare(kBool, 1);
    code.Loop(code.thread(), pitch, kBlockThreads, 1, [&](const Dim& key) {
      const Val exact = BiasOf(code, Join({Delinearize(number, rows), Index{key}}));
      const Val rounded = code.Define(bias.type, 1, Narrowed(bias.type, exact.name));
      Store(code, bias, number * pitch + key, rounded.name);
      code.Line("{0} |= {1} > {3} && !(Abs({2} - {1}) <= {4});", is_coarse.name, exact.name,
                rounded.Wide(), kHiddenScore, tolerance);
    });
    if (coarse_rows_) StoreAny(code, *coarse_rows_, number, is_coarse);
  });
}

Dim AttentionCall::OffsetOfRow(const View& view, const Dim& batch, const Dim& row) const {
  const Dim head = Mod(batch, key_heads_) * group_ + FloorDiv(row, queries_);
  return view.OffsetOf({FloorDiv(batch, key_heads_), head, Mod(row, queries_), 0});
}

std::string AttentionCall::HasCoarseBias(Code& code, const Dim& batch, const Dim& row) const {
  if (!coarse_rows_) return "false";
  return code.Load(Code::Scratch(kBool), OffsetOfRow(*coarse_rows_, batch, row), kBool, 1).name;
}

void AttentionCall::PrepareLengths(Code& code) const {
  code.GridLoop(sequences_, [&](const Dim& sequence) {
    const Dim keys = KeyLength(code, sequence * key_heads_);
    const Dim queries =
        call_.form.diagonal == Diagonal::kBottomRight ? Min(queries_, keys) : queries_;
    Store(code, *call_.Find(Role::kQueryLengths), sequence, code.Of(queries));
    Store(code, *call_.Find(Role::kKeyLengths), sequence, code.Of(keys));
  });
}

// A table may hold anything past its sequence's length.
void AttentionCall::PreparePages(Code& code, mlir::Value tensor, const View& pages) const {
  const Pages table = *Pages::Of(tensor, sequences_, key_heads_);
  code.GridLoop(Product(pages.sizes), [&](const Dim& number) {
    const Index at = Delinearize(number, Shape{sequences_, table.per_sequence()});
    const Val place = code.Declare(kI32, 1);
    const Dim end = LastRange(code, at[0] * key_heads_).second;
    code.If(std::format("{} < {}", code.Of(at[1] * table.page_size()), code.Of(end)), [&] {
      table.LookUp(code, at[0], at[1], [&](const Dim& page) { code.Assign(place, code.Of(page)); });
    });
    Store(code, pages, number, place.name);
  });
}

// A block takes a batch at a time. A row that has no keys gets weights of zero, and so no gradient.
void AttentionCall::PrepareStatistics(Code& code) const {
  const Dim batches = sequences_ * key_heads_;
  const Dim rows = group_ * queries_;
  ForEachByBlock(code, batches, [&](const Dim& batch) {
    const Val doubt = code.Declare(kBool, 1);
    code.Loop(code.thread(), rows, kBlockThreads, 1, [&](const Dim& row) {
      const auto statistic = [&](int64_t which) {
        return Elements(code, 1)
            .Compute(op_.statistics(), InBatch(op_, op_.statistics(), batch, row, Index{which}))
            .name;
      };
      const std::string total = statistic(1);
      const Val value = code.Define(kF32, 1, std::format("{} + Log({})", statistic(0), total));
      const std::string is_empty = op_.getGuard() == RowGuard::kNone ? "false" : total + " == 0";
      code.Line("{} |= !({} || ({} && {}));", doubt.name, is_empty, IsPlain(value),
                SawItsKeys(code, batch, row));
      Store(code, *call_.Find(Role::kStatistics), batch * rows + row,
            std::format("{} ? 1e30f : {}", is_empty, value.name));
    });
    StoreAny(code, doubts_, batch, doubt);
  });
}

// That of the last query of the first head.
std::pair<Dim, Dim> AttentionCall::LastRange(Code& code, const Dim& batch) const {
  return AttentionBatch(code, op_, batch - Mod(batch, key_heads_)).Hull(queries_ - 1, 1);
}

Dim AttentionCall::KeyLength(Code& code, const Dim& batch) const {
  if (op_.is_gradient() || call_.Find(Role::kKeyLengths) == nullptr) return keys_;
  return Max(LastRange(code, batch).second, 1);
}

// A bias that all queries share has the range of the last.
std::pair<Dim, Dim> AttentionCall::RangeInBias(Code& code, const Dim& batch, const Dim& row) const {
  if (!bias_has_range_) return {0, keys_};
  const bool is_shared = call_.Find(Role::kBias)->strides[2] == 0;
  return AttentionBatch(code, op_, batch)
      .Hull(is_shared ? row - Mod(row, queries_) + queries_ - 1 : row, 1);
}

std::string AttentionCall::SawItsKeys(Code& code, const Dim& batch, const Dim& row) const {
  const Dim query = Mod(row, queries_);
  const Dim length = KeyLength(code, batch);
  Dim end = length;
  std::string is_computed = "true";
  if (call_.form.diagonal == Diagonal::kTopLeft) end = Min(query + 1, length);
  if (call_.form.diagonal == Diagonal::kBottomRight) {
    end = query + 1 + length - Min(queries_, length);
    is_computed = std::format("{} < {}", code.Of(query), code.Of(length));
  }
  const auto [bias_begin, bias_end] = RangeInBias(code, batch, row);
  const auto [own_begin, own_end] = AttentionBatch(code, op_, batch).Hull(row, 1);
  return std::format("{} && {} == {} && {} == {}", is_computed, code.Of(own_begin),
                     code.Of(bias_begin), code.Of(own_end), code.Of(Min(end, bias_end)));
}

Val AttentionCall::LogSumExp(Code& code, const Dim& batch, const Dim& row) const {
  return code.Load(Code::Scratch(kF32),
                   call_.Find(Role::kStatistics)->offset + batch * group_ * queries_ + row, kF32,
                   1);
}

Val AttentionCall::Output(Code& code, const Dim& batch, const Dim& row, const Dim& column,
                          int64_t lanes) const {
  const View& output = *call_.Find(Role::kResult);
  return code.Load(Code::Result(*output.buffer - kernel_->getNumOperands()),
                   OffsetOfRow(output, batch, row) + column - Code::Lane(lanes), output.type,
                   lanes);
}

std::string AttentionCall::IsInDoubt(Code& code, const Dim& batch, const Dim& row) const {
  const std::string is_coarse = HasCoarseBias(code, batch, row);
  return std::format("{} || !({} && {})", is_coarse, IsPlain(LogSumExp(code, batch, row)),
                     SawItsKeys(code, batch, row));
}

std::string AttentionCall::IsInDoubt(Code& code, const Dim& batch) const {
  const Val doubt =
      code.Define(kBool, 1, code.Load(Code::Scratch(kBool), doubts_.offset + batch, kBool, 1).name);
  if (!coarse_rows_) return doubt.name;
  code.Loop(code.thread(), group_ * queries_, kBlockThreads, 1, [&](const Dim& row) {
    code.Line("{} |= {};", doubt.name, HasCoarseBias(code, batch, row));
  });
  return Team{kBlockThreads}.Reduce(code, Fn::kMax, doubt).name;
}

}  // namespace ingot::cuda
