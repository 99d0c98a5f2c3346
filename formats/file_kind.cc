#include "formats/file_kind.h"

#include <algorithm>
#include <cctype>
#include <string>

#include "base/file.h"
#include "formats/record.h"

namespace ingot {
namespace {

bool IsSafetensors(std::string_view contents) {
  const std::optional<uint64_t> header_bytes = ReadRecord<uint64_t>(AsBytes(contents), 0);
  return header_bytes && *header_bytes <= kMostSafetensorsHeaderBytes &&
         contents.substr(sizeof(uint64_t)).starts_with('{');
}

bool IsHtml(std::string_view contents) {
  std::string head(contents.substr(0, 512));
  std::ranges::transform(head, head.begin(), [](unsigned char c) { return std::tolower(c); });
  return head.find("<!doctype html") != std::string::npos ||
         head.find("<html") != std::string::npos;
}

bool IsPickle(std::string_view contents) {
  return contents.size() > 1 && contents[0] == '\x80' && contents[1] >= 2 && contents[1] <= 5;
}

}  // namespace

FileKind KindOfFile(std::string_view contents) {
  if (contents.empty()) return FileKind::kEmpty;
  if (contents.starts_with(kNpyMagic)) return FileKind::kNpy;
  // Its first bytes are a length, which may look like any of the short signatures below.
  if (IsSafetensors(contents)) return FileKind::kSafetensors;
  if (contents.starts_with("PK")) return FileKind::kZip;
  if (contents.starts_with("version https://git-lfs")) return FileKind::kGitLfsPointer;
  if (contents.starts_with("\x1f\x8b")) return FileKind::kGzip;
  if (IsPickle(contents)) return FileKind::kPickle;
  return IsHtml(contents) ? FileKind::kHtml : FileKind::kOther;
}

}  // namespace ingot
