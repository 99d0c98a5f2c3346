#include "formats/file_kind.h"

#include <algorithm>
#include <array>
#include <cctype>
#include <string>

#include "base/files/file.h"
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

struct Signature {
  std::string_view bytes;
  std::string_view name;
  size_t offset = 0;
};

using namespace std::string_view_literals;

constexpr auto kSignatures = std::to_array<Signature>({
    {"\xff\xd8\xff", "a JPEG image"},
    {"\x89PNG", "a PNG image"},
    {"GIF8", "a GIF image"},
    {"WEBP", "a WebP image", 8},
    {"II*\0"sv, "a TIFF image"},
    {"MM\0*"sv, "a TIFF image"},
    {"\0\0\0\0\x36\0\0\0"sv, "a BMP image", 6},
    {"ftyp", "an MP4, HEIC or AVIF file", 4},
    {"WAVE", "a WAV file", 8},
    {"PAR1", "a Parquet file"},
    {"ARROW1", "an Arrow file"},
    {"\xff\xff\xff\xff", "an Arrow stream"},
    {"\x89HDF", "an HDF5 file"},
    {"SQLite format 3", "an SQLite database"},
    {"\xde\xc0\xef\xbe", "an LMDB database", 16},
    {"\0\0\x08"sv, "an IDX file, as MNIST's are"},
    {"ustar", "a tar archive", 257},
    {"BZh", "a bzip2 archive"},
    {"\xfd\x37zXZ", "an xz archive"},
    {"\x28\xb5\x2f\xfd", "a Zstandard archive"},
    {"7z\xbc\xaf", "a 7-Zip archive"},
    {"%PDF", "a PDF document"},
    {"\x89INGOT", "an Ingot bundle"},
    {"\xff\xfe", "a text file in UTF-16"},
    {"\xfe\xff", "a text file in UTF-16"},
});

// It starts with the number of its format, and then the name of its producer or its graph.
bool IsOnnx(std::string_view start) {
  return start.size() > 2 && start[0] == 8 && start[1] > 0 && start[1] < 32 &&
         (start[2] == 0x12 || start[2] == 0x3a);
}

std::optional<std::string_view> NameText(std::string_view start) {
  const auto is_control = [](unsigned char c) { return c < ' ' && std::isspace(c) == 0; };
  if (start.empty() || std::ranges::any_of(start, is_control)) return std::nullopt;
  if (start.starts_with("\xef\xbb\xbf")) start.remove_prefix(3);
  if (start.starts_with('{') || start.starts_with('[')) return "a JSON file";
  const std::string_view line = start.substr(0, start.find('\n'));
  return line.find_first_of(",;\t") != std::string_view::npos ? "a text file, such as CSV"
                                                              : "a text file";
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

std::optional<std::string_view> NameForeignFile(std::string_view start) {
  for (const auto& [bytes, name, offset] : kSignatures) {
    if (start.size() >= offset && start.substr(offset).starts_with(bytes)) return name;
  }
  return IsOnnx(start) ? "an ONNX model" : NameText(start);
}

}  // namespace ingot
