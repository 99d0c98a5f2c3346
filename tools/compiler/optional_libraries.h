// Looks for the GPU, communication and image libraries, which a machine may or may not have.

#ifndef INGOT_TOOLS_COMPILER_OPTIONAL_LIBRARIES_H_
#define INGOT_TOOLS_COMPILER_OPTIONAL_LIBRARIES_H_

#include <string>
#include <string_view>
#include <vector>

namespace ingot {

struct OptionalLibrary {
  bool found() const { return !path.empty(); }

  std::string_view name;
  std::string_view purpose;
  std::string path;    // Empty if it cannot be loaded.
  std::string remedy;  // Empty if it can.
};

// Loads each library, as only that shows that its own dependencies are there too. The directories
// in INGOT_CUDA_PATH come before the dynamic loader's.
std::vector<OptionalLibrary> FindOptionalLibraries();

}  // namespace ingot

#endif  // INGOT_TOOLS_COMPILER_OPTIONAL_LIBRARIES_H_
