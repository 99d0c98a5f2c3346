#include "tools/command/sample_inputs.h"

#include <cstring>
#include <random>

#include "base/shapes/element_values.h"
#include "base/system/limits.h"
#include "base/text/units.h"
#include "formats/manifest/expression.h"
#include "formats/manifest/random_abi.h"

namespace ingot {
namespace {

void Fill(ElementType type, std::mt19937& random, std::span<std::byte> data) {
  const bool is_float = IsFloat(type);
  std::uniform_real_distribution<double> uniform(-1, 1);
  VisitElementType(type, [&]<typename Element>(Element) {
    for (size_t offset = 0; offset < data.size(); offset += sizeof(Element)) {
      const double value = uniform(random);
      const auto element = static_cast<Element>(is_float ? value : value < 0 ? 0.0 : 1.0);
      std::memcpy(&data[offset], &element, sizeof(element));
    }
  });
}

}  // namespace

Result<std::vector<Tensor>> MakeSampleInputs(const manifest::EntryPoint& entry,
                                             std::span<const int64_t> symbols, uint32_t seed) {
  std::vector<int64_t> values(entry.expressions.size());
  manifest::Evaluate(entry.expressions, symbols, values);
  std::mt19937 random(std::mt19937::default_seed + seed);
  std::vector<Tensor> inputs;
  for (const manifest::Port& port : CallerInputs(entry)) {
    Tensor& input = inputs.emplace_back(port.name, port.type);
    for (const manifest::ExpressionId id : port.shape) input.shape.push_back(values[id]);
    const std::string type = TypeText(input.type, input.shape);
    const std::optional<int64_t> bytes = TensorBytes(input.type, input.shape);
    if (!bytes) {
      return BadInput("input '{}' would be {}; set other sizes with --dim", port.name, type);
    }
    const std::optional<uint64_t> available = FindLimits().memory_available;
    if (available && std::cmp_greater(*bytes, *available)) {
      return Failed("out of memory: input '{}', {}, needs {}, and {} is available", port.name, type,
                    FormatSize(*bytes), FormatSize(*available));
    }
    INGOT_ASSIGN_OR_RETURN(input.data, SharedBytes::Make(*bytes, [&](std::span<std::byte> data) {
                             Fill(port.type, random, data);
                           }));
  }
  return inputs;
}

}  // namespace ingot
