// Tells what a file is from its first bytes, since its name says only what it was meant to be.

#ifndef INGOT_FORMATS_FILE_KIND_H_
#define INGOT_FORMATS_FILE_KIND_H_

#include <cstdint>
#include <optional>
#include <string_view>

namespace ingot {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";
inline constexpr uint64_t kMostSafetensorsHeaderBytes = 100'000'000;

enum class FileKind : uint8_t {
  kEmpty,
  kNpy,
  kZip,
  kSafetensors,
  kGitLfsPointer,
  kHtml,
  kPickle,
  kGzip,
  kOther,  // Protocol buffers are among these: they have no signature.
};

FileKind KindOfFile(std::string_view contents);

// "a Parquet file", "a PNG image", ... for the first bytes of a common kind that Ingot does not
// read as records.
std::optional<std::string_view> NameForeignFile(std::string_view start);

}  // namespace ingot

#endif  // INGOT_FORMATS_FILE_KIND_H_
