#include "base/files/overwrite.h"

#include <algorithm>
#include <filesystem>
#include <span>

namespace ingot {
namespace {

namespace fs = std::filesystem;

// As many as Linux follows.
constexpr int kMostLinks = 40;

// The path with no links, even where the last of them leads to a file that does not exist yet.
fs::path Resolve(const std::string& spelling) {
  std::error_code error;
  fs::path path = fs::absolute(spelling, error);
  for (int links = 0; links < kMostLinks && fs::is_symlink(path, error); ++links) {
    path = path.parent_path() / fs::read_symlink(path, error);
  }
  const fs::path resolved = fs::weakly_canonical(path, error);
  return error ? path : resolved;
}

bool IsSameFile(const fs::path& first, const fs::path& second) {
  std::error_code absent;
  return fs::equivalent(first, second, absent);
}

bool IsFileInside(const std::string& file, const std::string& folder) {
  std::error_code absent;
  if (!fs::is_directory(folder, absent) || !fs::is_regular_file(file, absent)) return false;
  const fs::path real_folder = fs::canonical(folder, absent);
  const fs::path real_file = fs::canonical(file, absent);
  return std::ranges::mismatch(real_folder, real_file).in1 == real_folder.end();
}

Status RefuseInput(const NamedPath& output, const NamedPath& input) {
  const bool is_inside = IsFileInside(*output.path, *input.path);
  if (!is_inside && !IsSameFile(*output.path, *input.path)) return {};
  return BadInput("{}: writing '{}' would destroy {}{} ('{}'); choose another path", output.name,
                  *output.path, is_inside ? "a file of " : "", input.name, *input.path);
}

Status RefuseEarlierOutput(const NamedPath& output, const NamedPath& earlier) {
  if (Resolve(*output.path) != Resolve(*earlier.path) && !IsSameFile(*output.path, *earlier.path)) {
    return {};
  }
  return BadInput("{} '{}' and {} '{}' are the same file; give each a path of its own",
                  earlier.name, *earlier.path, output.name, *output.path);
}

std::vector<NamedPath> FilesAndFolders(std::vector<NamedPath> paths) {
  std::erase_if(paths, [](const NamedPath& named) {
    std::error_code absent;
    return !named.path || named.path->empty() || fs::is_other(*named.path, absent);
  });
  return paths;
}

}  // namespace

Status RefuseOverwriting(const std::vector<NamedPath>& inputs,
                         const std::vector<NamedPath>& outputs) {
  const std::vector<NamedPath> read = FilesAndFolders(inputs);
  const std::vector<NamedPath> written = FilesAndFolders(outputs);
  for (size_t i = 0; i < written.size(); ++i) {
    for (const NamedPath& input : read) INGOT_RETURN_IF_ERROR(RefuseInput(written[i], input));
    for (const NamedPath& earlier : std::span(written).first(i)) {
      INGOT_RETURN_IF_ERROR(RefuseEarlierOutput(written[i], earlier));
    }
  }
  return {};
}

}  // namespace ingot
