// Greedy generation from a decoder whose key/value cache stays in the context.
//
//   ingot compile decoder.onnx -o decoder.ingot --state 'past_key_values.*=present.*'
//   generate decoder.ingot COUNT TOKEN...
//
// It prints COUNT more tokens, one to a line. generate_text.py puts a tokenizer around it.

#include <algorithm>
#include <array>
#include <cstdlib>
#include <iostream>
#include <numeric>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ingot.hpp"

namespace {

using Tokens = std::vector<int64_t>;

// Feeds the tokens that follow `seen` earlier ones, and gives the likeliest next.
int64_t Step(const ingot::Model& model, ingot::Context& context, const Tokens& tokens,
             int64_t seen) {
  const Tokens mask(seen + tokens.size(), 1);
  Tokens positions(tokens.size());
  std::iota(positions.begin(), positions.end(), seen);
  const std::array<int64_t, 2> new_shape = {1, std::ssize(tokens)};
  const std::array<int64_t, 2> whole_shape = {1, std::ssize(mask)};
  ingot::Tensors inputs = {ingot::View("input_ids", new_shape, tokens),
                           ingot::View("attention_mask", whole_shape, mask),
                           ingot::View("position_ids", new_shape, positions)};
  // Some exports do without a mask or positions.
  std::erase_if(inputs, [&](const ingot_tensor& input) {
    return std::ranges::count(model.inputs(), std::string_view(input.name), &ingot_port::name) == 0;
  });

  const ingot::Tensors outputs = context.Run(inputs);
  if (outputs.empty() || outputs[0].rank != 3 || outputs[0].bytes == 0) {
    throw ingot::Error(INGOT_BAD_INPUT,
                       "the first output must be the logits, f32[1, tokens, vocabulary]");
  }
  const std::span logits(ingot::Data<float>(outputs[0]), outputs[0].bytes / sizeof(float));
  const std::span last = logits.last(outputs[0].shape[2]);
  return std::ranges::max_element(last) - last.begin();
}

void Generate(const std::string& bundle, int64_t count, Tokens tokens) {
  const ingot::Model model(bundle);
  ingot::Context context(model);
  for (int64_t seen = 0; count > 0; --count) {
    const int64_t next = Step(model, context, tokens, seen);
    std::cout << next << '\n' << std::flush;
    seen += std::ssize(tokens);
    tokens = {next};
  }
}

int64_t ParseNumber(const std::string& text) {
  char* end = nullptr;
  const int64_t number = std::strtoll(text.c_str(), &end, 10);
  if (!text.empty() && *end == '\0') return number;
  throw ingot::Error(INGOT_BAD_INPUT, "'" + text + "' is not a whole number");
}

}  // namespace

int main(int argc, char** argv) try {
  if (argc < 4) throw ingot::Error(INGOT_BAD_INPUT, "usage: generate BUNDLE COUNT TOKEN...");
  Tokens tokens;
  for (int i = 3; i < argc; ++i) tokens.push_back(ParseNumber(argv[i]));
  Generate(argv[1], ParseNumber(argv[2]), tokens);
} catch (const ingot::Error& error) {
  std::cerr << "generate: " << error.what() << '\n';
  return error.code();
}
