#include "compiler/codegen/cuda/team.h"

#include "compiler/codegen/cuda/planning.h"

namespace ingot::cuda {

// Each thread should have a few loads in flight, unless that leaves the GPU short of threads. A row
// of unknown length may well be long.
Team Team::ForRows(const Dim& count, const Dim& vectors) {
  const int64_t each = Typical(count * vectors) >= 4 * kEnoughThreads ? 4 : 2;
  const int64_t length = vectors.range().max;
  const int64_t most = vectors.is_constant()
                           ? kMostBlockThreads
                           : PowerOfTwo(kEnoughThreads / Typical(count), kWarp, 2 * kBlockThreads);
  // Fewer than eight neighbours would use only a part of each line of the cache.
  return {.size = PowerOfTwo(std::max(length / each, std::min<int64_t>(length, 8)), 1, most)};
}

int64_t Team::threads() const { return std::max(size * stride, kBlockThreads); }

Launch Team::LaunchFor(const Dim& count, ElementType type) const {
  const bool spans_warps = size > 1 && size * stride > kWarp;
  return {CeilDiv(count, threads() / size), threads(),
          spans_warps ? threads() * ByteSize(type) : 0};
}

Dim Team::Number(const Code& code) const {
  return code.block() * (threads() / size) + FloorDiv(code.thread(), size * stride) * stride +
         Mod(code.thread(), stride);
}

std::string Team::Combine(Fn fn, const Val& value) const {
  return std::format("Combine<{}, {}, {}, {}>({}, {})", size, stride, Name(value.type),
                     FunctionName(fn), value.Lane(), Literal(IdentityOf(fn, value.type)));
}

Val Team::Reduce(Code& code, Fn fn, const Val& value) const {
  return code.Define(value.type, value.lanes, Combine(fn, value) + ".all");
}

ElementType Team::RunningType(Fn fn, ElementType type, const Dim& steps) const {
  constexpr int64_t kLongestRunningSum = 1 << 12;
  const bool is_long = !IsKnownAtMost(steps, kLongestRunningSum * size);
  return is_long && IsFloat(type) && fn == Fn::kAdd ? ElementType::kF64 : type;
}

Val ConvertedTo(ElementType type, const Val& value) {
  return {std::format("{}({})", Name(type), value.Wide()), type};
}

Val StartTotal(Code& code, Fn fn, ElementType type, int64_t lanes) {
  return code.Define(type, lanes, Literal(IdentityOf(fn, type)));
}

void Accumulate(Code& code, Fn fn, const Val& total, const Val& terms, int64_t lanes) {
  code.EachLane(lanes, [&] {
    code.Line("{0} = {1}({0}, {2});", total.Lane(), FunctionName(fn), terms.Wide());
  });
}

}  // namespace ingot::cuda
