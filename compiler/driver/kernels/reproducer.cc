#include "compiler/driver/kernels/reproducer.h"

#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "base/files/file.h"
#include "base/text/units.h"

namespace ingot {

Result<std::string> WriteReproducer(std::string_view request) {
  constexpr std::string_view kSuffix = ".mlir";
  const std::string directory = EnvironmentVariable("TMPDIR").value_or("/tmp");
  // The directory is shared with other users, so the name must not be one that they can foresee.
  std::string path = std::format("{}/ingot-kernel-XXXXXX{}", directory, kSuffix);
  const FileDescriptor file(mkstemps(path.data(), kSuffix.size()));
  if (file.valid() && file.WriteAll(AsBytes(request))) return path;
  const Status error =
      Failed("cannot write a reproducer in '{}' (TMPDIR): {}", directory, std::strerror(errno));
  if (file.valid()) unlink(path.c_str());
  return error;
}

}  // namespace ingot
