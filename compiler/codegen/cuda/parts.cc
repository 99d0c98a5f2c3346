#include "compiler/codegen/cuda/parts.h"

#include "compiler/codegen/access.h"
#include "compiler/codegen/cuda/planning.h"
#include "compiler/codegen/kernel_work.h"
#include "ops/reads.h"

namespace ingot::cuda {
namespace {

// With this share each, there is a block for every multiprocessor from a little under 4 MB on.
constexpr int64_t kBytesPerBlock = 28 << 10;
constexpr int64_t kMostBlocks = 4 * kEnoughBlocks;

}  // namespace

Dim PartsFor(KernelOp kernel, const Dim& pieces, int64_t per_block, const Dim& most,
             int64_t least_bytes) {
  const Dim blocks = CeilDiv(pieces, per_block);
  Dim bytes = 0;
  for (const Dim& traffic : WorkOf(kernel).traffic) bytes = bytes + traffic;
  // Short pieces of a fixed length are many by the time that they amount to much, unless
  // they share a large operand.
  if (most.is_constant() && bytes.range().min < least_bytes &&
      Typical(bytes) <= kBytesPerBlock * Typical(blocks))
    return 1;
  const Dim wanted =
      CeilDiv(Min(FloorDiv(bytes, kBytesPerBlock), kMostBlocks) * per_block, Max(pieces, 1));
  const Dim pays = IsAtLeast(bytes, least_bytes) * (1 - IsAtLeast(blocks, kEnoughBlocks));
  return Max(Min(Min(wanted, most), pays * kMostBlocks * per_block), 1);
}

Parts::Parts(KernelOp kernel, const Team& team, const Work& work, int64_t least_bytes)
    : team_(team), work_(work) {
  const Dim most = CeilDiv(work.steps, team.size);

  const int64_t teams_per_block = team.threads() / team.size;
  count_ = PartsFor(kernel, work.pieces, teams_per_block, most, least_bytes);
  span_ = CeilDiv(work.steps, count_);
}

Launch Parts::launch() const {
  Launch launch = team_.LaunchFor(work_.pieces * count_, work_.type);
  if (count_ == 1) return launch;
  const Dim stored = IsAtLeast(count_, 2) * work_.totals;
  launch.rounds = 1 + stored;
  launch.scratch_bytes = stored * work_.pieces * count_ * work_.lanes * ByteSize(work_.type);
  launch.hoisted = {count_, span_};
  return launch;
}

void Parts::Start(Code& code) {
  count_in_kernel_ = count_ == 1 ? 1 : code.Hoisted(count_);
  const Dim teams = work_.pieces * count_in_kernel_;
  const Dim number = code.Let(Min(team_.Number(code), teams - 1), teams);
  piece_ = number;
  end_ = span_in_kernel_ = work_.steps;
  if (count_ == 1) return;
  span_in_kernel_ = code.Hoisted(span_);
  // Neighbouring teams have neighbouring pieces, whose elements may be neighbours too.
  piece_ = code.Let(Mod(number, work_.pieces), work_.pieces);
  part_ = code.Let(FloorDiv(number, work_.pieces), count_in_kernel_);
  begin_ = code.Let(Min(part_ * span_in_kernel_, work_.steps), work_.steps + 1);
  end_ = code.Let(Min(begin_ + span_in_kernel_, work_.steps), work_.steps + 1);
}

void Parts::IfNeeded(Code& code, Code::Body body) const {
  code.IfBelow(team_.Number(code), work_.pieces * count_in_kernel_, [&](const Dim&) { body(); });
}

Val Parts::TotalForFirst(Code& code, Fn fn, Adder add_own) {
  return Combine(code, fn, count_in_kernel_ * (1 - Min(part_, 1)),
                 [&](const Val& total) { IfNeeded(code, [&] { add_own(total); }); });
}

void Parts::IfFirst(Code& code, Code::Body body) const {
  code.IfBelow(team_.Member(code) + part_, 1, [&](const Dim&) { IfNeeded(code, body); });
}

std::optional<Val> Parts::TotalBefore(Code& code, Fn fn, Adder add_own) {
  if (count_ == 1) return std::nullopt;
  return Combine(code, fn, part_, [&](const Val& total) {
    code.If(code.Of(count_in_kernel_) + " > 1", [&] { add_own(total); });
  });
}

// In the total's own round the terms are those of the part, and later the totals of `parts` parts.
Val Parts::Combine(Code& code, Fn fn, const Dim& parts, Adder add_own) {
  const auto [pieces, steps, totals, type, lanes] = work_;
  const Val running = StartTotal(code, fn, team_.RunningType(fn, type, steps), lanes);
  const auto reduce = [&] {
    return team_.Reduce(code, fn, code.Define(type, lanes, ConvertedTo(type, running).Wide()));
  };
  if (count_ == 1) {
    add_own(running);
    return reduce();
  }

  const int64_t round = totals_taken_++;
  const auto place_of = [&](const Dim& part) {
    return ((round * count_in_kernel_ + part) * pieces + piece_) * lanes;
  };
  code.If(std::format("round <= {}", round), [&] { add_own(running); });
  code.Scope("else", [&] {
    code.Loop(team_.Member(code), parts, team_.size, 1, [&](const Dim& part) {
      const Val stored = code.Load(Code::Scratch(type), place_of(part), type, lanes);
      Accumulate(code, fn, running, ConvertedTo(running.type, stored), lanes);
    });
  });
  const Val total = reduce();
  code.If(std::format("{} > 1 && round == {}", code.Of(count_in_kernel_), round), [&] {
    code.IfBelow(team_.Member(code), 1, [&](const Dim&) {
      IfNeeded(code, [&] { code.Store(Code::Scratch(type), place_of(part_), total); });
    });
    code.Line("return;");
  });
  return total;
}

}  // namespace ingot::cuda
