// Greedy generation from a generation bundle, on token ids.
//
//   ingot compile FOLDER -o decoder.ingot
//   generate decoder.ingot COUNT TOKEN...
//
// It prints up to COUNT more tokens as they come, one to a line.

#include <iostream>
#include <string>

#include "ingot.hpp"

int main(int argc, char** argv) try {
  if (argc < 4) throw ingot::Error(INGOT_BAD_INPUT, "usage: generate BUNDLE COUNT TOKEN...");
  ingot::Tokens prompt;
  for (int i = 3; i < argc; ++i) prompt.push_back(std::stoll(argv[i]));

  const ingot::Model model(argv[1]);
  ingot::Generator generator(model);
  ingot::Request request = generator.Submit(prompt, {.max_tokens = std::stoll(argv[2])}).value();
  while (request.finish() == INGOT_FINISH_NONE) {
    request.Wait();
    for (const int64_t token : request.Read()) std::cout << token << '\n' << std::flush;
  }
} catch (const ingot::Error& error) {
  std::cerr << "generate: " << error.what() << '\n';
  return error.code();
} catch (const std::logic_error&) {
  std::cerr << "generate: the count and the tokens must be whole numbers\n";
  return INGOT_BAD_INPUT;
}
