#include "tools/command/compiler_program.h"

#include <unistd.h>

#include <cerrno>
#include <cstring>
#include <filesystem>

namespace ingot {

Status ExecuteCompiler(char* const* argv) {
  namespace fs = std::filesystem;
  std::error_code error;
  const fs::path directory = fs::read_symlink("/proc/self/exe", error).parent_path();
  if (error) return Failed("cannot read /proc/self/exe to find the compiler: {}", error.message());

  const fs::path installed = directory.parent_path() / "libexec/ingot-compiler";
  for (const fs::path& program : {installed, directory / "ingot-compiler"}) {
    if (!fs::exists(program, error)) continue;
    execv(program.c_str(), argv);
    return Failed("cannot start '{}': {}", program.string(), std::strerror(errno));
  }
  return Failed("`ingot {}` needs the compiler, and '{}' is missing; install the full package",
                argv[1], installed.string());
}

}  // namespace ingot
