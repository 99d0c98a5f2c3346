#include "tools/command/python_program.h"

#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>
#include <string>
#include <vector>

#include "base/system/installation.h"
#include "base/text/units.h"

namespace ingot {
namespace {

// The package's folder takes the place of the working directory, whose files must not be imported.
constexpr char kScript[] = R"(import sys
sys.path = [sys.argv.pop(1)] + [folder for folder in sys.path if folder]
try:
    from ingot.__main__ import main
except ImportError as error:
    sys.exit("ingot: error: %s; INGOT_PYTHON names the Python to use" % error)
main())";

// An archive has python/ingot/ beside bin/, and a wheel has bin/ within the package.
Result<std::string> FindPackageParent() {
  INGOT_ASSIGN_OR_RETURN(const std::filesystem::path folder, OwnFolder());
  const std::filesystem::path prefix = folder.parent_path();
  for (const std::filesystem::path& package : {prefix / "python/ingot", prefix}) {
    if (std::error_code ignored; std::filesystem::exists(package / "__main__.py", ignored)) {
      return package.parent_path().string();
    }
  }
  return Failed("'{}' is missing; install Ingot's full package", (prefix / "python").string());
}

}  // namespace

Status ExecutePython(std::span<char* const> words) {
  const Result<std::string> parent = FindPackageParent();
  if (!parent.ok()) {
    return Failed("`ingot {}` needs the Python package, and {}", words[1],
                  parent.status().message());
  }
  const std::string python = EnvironmentVariable("INGOT_PYTHON").value_or("python3");
  std::vector<const char*> arguments = {python.c_str(), "-c", kScript, parent->c_str()};
  arguments.insert(arguments.end(), words.begin() + 1, words.end());
  arguments.push_back(nullptr);
  execvp(python.c_str(), const_cast<char* const*>(arguments.data()));
  return Failed(
      "`ingot {}` needs Python, and cannot start '{}': {}; install Python 3, or name it in "
      "INGOT_PYTHON",
      words[1], python, std::strerror(errno));
}

}  // namespace ingot
