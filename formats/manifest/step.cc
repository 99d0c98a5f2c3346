#include "formats/manifest/step.h"

namespace ingot::manifest {

std::string_view KindName(const Step& step) {
  return std::visit([](const auto& action) { return action.kName; }, step.action);
}

std::vector<BufferId> BuffersOf(const Step& step) {
  if (const auto* kernel = step.As<KernelStep>()) return kernel->buffers;
  if (const auto* copy = step.As<CopyStep>()) return {copy->from, copy->to};
  if (const auto* read = step.As<ReadStep>()) return {read->buffer};
  if (const auto* start = step.As<CollectiveStep>()) return {start->source, start->result};
  return {};
}

std::span<const BufferId> ResultsOf(const Step& step) {
  if (const auto* kernel = step.As<KernelStep>()) return kernel->results();
  if (const auto* copy = step.As<CopyStep>()) return {&copy->to, 1};
  if (const auto* start = step.As<CollectiveStep>()) return {&start->result, 1};
  return {};
}

std::span<const SymbolId> SymbolsBoundBy(const Step& step) {
  if (const auto* read = step.As<ReadStep>()) return {&read->symbol, 1};
  if (const auto* assign = step.As<AssignStep>()) return assign->symbols;
  return {};
}

}  // namespace ingot::manifest
