#include "runtime/train/servers/statistics.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <span>

#include "base/shapes/element_values.h"
#include "formats/tensors/tensor.h"

namespace ingot::train::servers {
namespace {

using manifest::Parameter;

// Calls `visit` with the position of each statistic, and room for its elements in their own type.
Status ForEachStatistic(const Workspace& workspace, const auto& visit) {
  const std::vector<Parameter>& parameters =
      workspace.model().bundle().manifest().training->parameters;
  for (size_t position = 0; position < parameters.size(); ++position) {
    const Parameter& parameter = parameters[position];
    if (parameter.role != Parameter::Role::kStatistic) continue;
    INGOT_RETURN_IF_ERROR(VisitElementType(parameter.type, [&]<typename Element>(Element) {
      std::vector<Element> room(*TensorBytes(parameter.type, parameter.shape) / sizeof(Element));
      return visit(position, std::span(room));
    }));
  }
  return {};
}

}  // namespace

Result<Statistics> ReadStatistics(Workspace& workspace) {
  Statistics statistics;
  INGOT_RETURN_IF_ERROR(ForEachStatistic(workspace, [&](size_t position, auto elements) {
    Status read = workspace.parameters().Read(position, std::as_writable_bytes(elements));
    for (const auto element : elements) statistics.push_back(static_cast<double>(element));
    return read;
  }));
  return statistics;
}

Status WriteStatistics(const Statistics& statistics, Workspace& workspace) {
  auto next = statistics.begin();
  return ForEachStatistic(workspace,
                          [&]<typename Element>(size_t position, std::span<Element> elements) {
                            for (Element& element : elements)
                              element = static_cast<Element>(*next++);
                            return workspace.parameters().Write(position, std::as_bytes(elements));
                          });
}

bool HasMomenta(const manifest::Training& training) {
  return std::ranges::all_of(training.parameters, [](const Parameter& parameter) {
    return parameter.role != Parameter::Role::kStatistic || parameter.momentum;
  });
}

Drift Drift::Of(const manifest::Training& training, int calls, const Statistics& before,
                const Statistics& after) {
  Drift drift;
  for (const Parameter& parameter : training.parameters) {
    if (parameter.role != Parameter::Role::kStatistic) continue;
    const int64_t count = *TensorBytes(parameter.type, parameter.shape) / ByteSize(parameter.type);
    drift.kept.insert(drift.kept.end(), count, std::pow(parameter.momentum.value_or(0), calls));
  }
  for (size_t i = 0; i < after.size(); ++i) {
    drift.added.push_back(after[i] - drift.kept[i] * before[i]);
  }
  return drift;
}

Status Drift::Move(Statistics& statistics) const {
  if (kept.size() != statistics.size() || added.size() != statistics.size()) {
    return Failed("{} running statistics came in place of {}", added.size(), statistics.size());
  }
  for (size_t i = 0; i < statistics.size(); ++i) statistics[i] = kept[i] * statistics[i] + added[i];
  return {};
}

}  // namespace ingot::train::servers
