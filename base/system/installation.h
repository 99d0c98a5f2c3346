// Where the other files of this Ingot lie: in bin/, lib/ and libexec/, side by side.

#ifndef INGOT_BASE_SYSTEM_INSTALLATION_H_
#define INGOT_BASE_SYSTEM_INSTALLATION_H_

#include <filesystem>
#include <string>

#include "base/status.h"

namespace ingot {

// The folder of the file that holds this code: a shared library, or else the program.
Result<std::filesystem::path> OwnFolder();

// Finds a program such as "libexec/ingot-worker" in its place, or else in OwnFolder.
Result<std::string> FindProgram(const std::filesystem::path& installed);

}  // namespace ingot

#endif  // INGOT_BASE_SYSTEM_INSTALLATION_H_
