#include "formats/manifest/memory_use.h"

#include <algorithm>
#include <set>
#include <vector>

#include "formats/manifest/expression.h"
#include "formats/manifest/shard.h"

namespace ingot {
namespace {

using manifest::Buffer;
using manifest::Parameter;

uint64_t Sum(uint64_t a, uint64_t b) { return a + std::min(b, UINT64_MAX - a); }

}  // namespace

uint64_t MemoryUse::total() const { return Sum(Sum(weights, optimizer), Sum(arena, variables)); }

MemoryUse MemoryOf(const manifest::EntryPoint& entry,
                   const std::optional<manifest::Training>& training, const Mesh& mesh,
                   std::span<const int64_t> symbols) {
  std::vector<int64_t> values(entry.expressions.size());
  manifest::Evaluate(entry.expressions, symbols, values);
  const auto bytes = [&](manifest::ExpressionId id) -> uint64_t {
    return std::max<int64_t>(values[id], 0);
  };
  const std::optional<manifest::SymbolId> rank_symbol = manifest::RankSymbol(entry);
  const int64_t rank = rank_symbol ? symbols[*rank_symbol] : 0;

  uint64_t scratch = 0;  // A GPU's steps share one block, which counts with the arena.
  for (const manifest::Step& step : entry.steps) {
    const auto* kernel = step.As<manifest::KernelStep>();
    if (kernel != nullptr && kernel->cuda.rounds)
      scratch = std::max(scratch, bytes(kernel->cuda.rounds->scratch_bytes));
  }
  MemoryUse use{.arena = Sum(bytes(entry.arena_bytes), scratch)};
  std::set<manifest::SectionId> sections;
  std::set<Parameter::Role> roles;
  std::vector<uint64_t> variables(entry.variables);
  for (const Buffer& buffer : entry.buffers) {
    if (buffer.kind == Buffer::Kind::kVariable) {
      variables[buffer.source] =
          std::max(variables[buffer.source], Sum(bytes(buffer.offset), bytes(buffer.bytes)));
    }
    if (buffer.kind == Buffer::Kind::kParameter && training) {
      roles.insert(training->parameters[buffer.source].role);
    }
    if (buffer.kind == Buffer::Kind::kWeight &&
        sections.insert(buffer.shards.empty() ? buffer.source : buffer.shards[rank]).second) {
      use.weights = Sum(use.weights, bytes(buffer.bytes));
    }
  }
  for (const uint64_t size : variables) use.variables = Sum(use.variables, size);
  if (!training) return use;
  for (const Parameter& parameter : training->parameters) {
    if (!roles.contains(parameter.role)) continue;
    uint64_t& sum = parameter.in_model() ? use.weights : use.optimizer;
    sum = Sum(sum, Shard::Of(parameter, mesh, rank).bytes());
  }
  return use;
}

}  // namespace ingot
