#include "runtime/job/launch/token.h"

#include <pwd.h>
#include <unistd.h>

#include <filesystem>
#include <optional>
#include <random>

#include "base/files/private_file.h"
#include "base/option.h"
#include "base/text/units.h"

namespace ingot::job {
namespace {

namespace fs = std::filesystem;

Result<fs::path> ConfigFolder() {
  // A relative path would give each working folder a token of its own.
  fs::path named = EnvironmentVariable("XDG_CONFIG_HOME").value_or("");
  if (named.is_absolute()) return named;
  if (const std::optional<std::string> home = EnvironmentVariable("HOME")) {
    return fs::path(*home) / ".config";
  }
  if (const passwd* user = getpwuid(geteuid())) return fs::path(user->pw_dir) / ".config";
  return BadInput("this user has no home folder");
}

Result<std::string> ReadOrMakeToken(const fs::path& path) {
  std::error_code error;
  if (!fs::exists(path, error)) {
    INGOT_RETURN_IF_ERROR(WritePrivateFile(path, RandomToken() + '\n', IfPresent::kKeep));
  }
  const fs::path real_path = fs::canonical(path, error);
  INGOT_ASSIGN_OR_RETURN(const std::string text, ReadPrivateFile(error ? path : real_path));
  std::string token = TrimToken(text);
  if (token.empty()) return BadInput("'{}' is empty", path.string());
  return token;
}

Status NoToken(const Status& cause, std::string_view remedy) {
  return BadInput(
      "the job needs a secret, and {}; {}, or give all of the job's processes the same "
      "INGOT_JOB_TOKEN or {}",
      cause.message(), remedy, Option("token-file"));
}

}  // namespace

std::string RandomToken() {
  std::random_device random("/dev/urandom");
  return std::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
}

std::string TrimToken(std::string text) {
  text.erase(text.find_last_not_of(" \t\r\n") + 1);
  return text;
}

Status DefaultToUsersToken(comm::Security& security) {
  if (!security.token.empty()) return {};
  constexpr std::string_view kUseAnotherFolder = "set XDG_CONFIG_HOME to a folder of your own";
  const Result<fs::path> folder = ConfigFolder();
  if (!folder.ok()) return NoToken(folder.status(), kUseAnotherFolder);
  const fs::path path = *folder / "ingot" / "job-token";
  const Result<std::string> token = ReadOrMakeToken(path);
  if (std::error_code ignored; !token.ok()) {
    return NoToken(token.status(),
                   fs::exists(path, ignored) ? "remove it to get a new one" : kUseAnotherFolder);
  }
  security.token = *token;
  security.default_token_file = path;
  return {};
}

}  // namespace ingot::job
