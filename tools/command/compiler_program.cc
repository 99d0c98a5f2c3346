#include "tools/command/compiler_program.h"

#include <unistd.h>

#include <cerrno>
#include <cstring>

#include "base/system/installation.h"

namespace ingot {

Status ExecuteCompiler(char* const* argv) {
  const Result<std::string> program = FindProgram("libexec/ingot-compiler");
  if (!program.ok()) {
    return Failed("`ingot {}` needs the compiler, and {}", argv[1], program.status().message());
  }
  execv(program->c_str(), argv);
  return Failed("cannot start '{}': {}", *program, std::strerror(errno));
}

}  // namespace ingot
