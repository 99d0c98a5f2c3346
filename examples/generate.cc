// Greedy generation from a decoder whose key/value cache stays in the context.
//
//   ingot compile decoder.onnx -o decoder.ingot --state 'past_key_values.*=present.*'
//   generate decoder.ingot COUNT TOKEN...
//
// It prints COUNT more tokens, one to a line. generate_text.py puts a tokenizer around it.

#include <algorithm>
#include <cstdlib>
#include <iostream>
#include <numeric>
#include <vector>

#include "runtime/context.h"

namespace ingot {
namespace {

using Tokens = std::vector<int64_t>;

// Feeds the tokens that follow `seen` earlier ones, and gives the likeliest next.
Result<int64_t> Step(Context& context, const Tokens& tokens, int64_t seen) {
  const Tokens mask(seen + tokens.size(), 1);
  Tokens positions(tokens.size());
  std::iota(positions.begin(), positions.end(), seen);
  const std::array<int64_t, 2> new_shape = {1, std::ssize(tokens)};
  const std::array<int64_t, 2> whole_shape = {1, std::ssize(mask)};
  std::vector<TensorView> inputs = {
      {"input_ids", ElementType::kI64, new_shape, std::as_bytes(std::span(tokens))},
      {"attention_mask", ElementType::kI64, whole_shape, std::as_bytes(std::span(mask))},
      {"position_ids", ElementType::kI64, new_shape, std::as_bytes(std::span(positions))},
  };
  // Some exports do without a mask or positions.
  std::erase_if(inputs, [&](const TensorView& input) {
    const auto& ports = context.model().entry_point().inputs;
    return std::ranges::find(ports, input.name, &manifest::Port::name) == ports.end();
  });

  INGOT_ASSIGN_OR_RETURN(const std::span<const TensorView> outputs, context.Run(inputs));
  if (outputs.empty() || outputs[0].type != ElementType::kF32 || outputs[0].shape.size() != 3 ||
      outputs[0].data.empty()) {
    return BadInput("the first output must be the logits, f32[1, tokens, vocabulary]");
  }
  const std::span logits(reinterpret_cast<const float*>(outputs[0].data.data()),
                         outputs[0].data.size() / sizeof(float));
  const std::span last = logits.last(outputs[0].shape.back());
  return std::ranges::max_element(last) - last.begin();
}

Status Generate(const std::string& bundle, int64_t count, Tokens tokens) {
  INGOT_ASSIGN_OR_RETURN(const std::shared_ptr<const Model> model, Model::Load(bundle));
  INGOT_ASSIGN_OR_RETURN(const std::unique_ptr<Context> context, Context::Create(model));
  for (int64_t seen = 0; count > 0; --count) {
    INGOT_ASSIGN_OR_RETURN(const int64_t next, Step(*context, tokens, seen));
    std::cout << next << '\n' << std::flush;
    seen += std::ssize(tokens);
    tokens = {next};
  }
  return {};
}

Status Main(std::span<char*> arguments) {
  if (arguments.size() < 3) return BadInput("usage: generate BUNDLE COUNT TOKEN...");
  Tokens numbers;
  for (const char* text : arguments.subspan(1)) {
    char* end = nullptr;
    numbers.push_back(std::strtoll(text, &end, 10));
    if (end == text || *end != '\0') return BadInput("'{}' is not a whole number", text);
  }
  return Generate(arguments[0], numbers[0], {numbers.begin() + 1, numbers.end()});
}

}  // namespace
}  // namespace ingot

int main(int argc, char** argv) {
  const ingot::Status status = ingot::Main({argv + 1, argv + argc});
  if (!status.ok()) std::cerr << "generate: " << status.message() << '\n';
  return static_cast<int>(status.code());
}
