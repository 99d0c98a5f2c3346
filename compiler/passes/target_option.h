// Lets a pass take a TargetDescription as an option, which text gives by the target's name.

#ifndef INGOT_COMPILER_PASSES_TARGET_OPTION_H_
#define INGOT_COMPILER_PASSES_TARGET_OPTION_H_

#include "compiler/target/description.h"
#include "llvm/Support/CommandLine.h"

namespace ingot {

// The same on every machine, so that tests are.
inline TargetDescription DefaultTarget() { return *TargetDescription::Named("cpu:x86-64-v4"); }

}  // namespace ingot

// NOLINTBEGIN(*-naming): LLVM decides these names.
template <>
class llvm::cl::parser<ingot::TargetDescription> : public basic_parser<ingot::TargetDescription> {
 public:
  using basic_parser::basic_parser;

  // Gives true for an error.
  static bool parse(Option& option, StringRef, StringRef name, ingot::TargetDescription& target) {
    const auto named = ingot::TargetDescription::Named(name);
    if (named) target = *named;
    return !named && option.error("there is no target '" + name + "'");
  }
  static void print(raw_ostream& stream, const ingot::TargetDescription& target) {
    stream << target.name;
  }
  void printOptionDiff(const Option& option, const ingot::TargetDescription&, const OptVal&,
                       size_t width) const {
    printOptionNoValue(option, width);
  }
};
// NOLINTEND(*-naming)

#endif  // INGOT_COMPILER_PASSES_TARGET_OPTION_H_
