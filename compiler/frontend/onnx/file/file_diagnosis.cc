#include "compiler/frontend/onnx/file/file_diagnosis.h"

#include <cstdint>
#include <limits>
#include <optional>

#include "base/files/file.h"
#include "formats/file_kind.h"
#include "formats/varint.h"

namespace ingot::frontend::onnx {
namespace {

// Whether the outermost fields are like a model's, and stop inside one or before the opsets.
bool IsCutOff(std::string_view text) {
  constexpr uint64_t kVarint = 0;
  constexpr uint64_t kDelimited = 2;
  constexpr uint64_t kOpsetField = 8;
  constexpr uint64_t kLastField = 31;
  if (!text.starts_with('\x08')) return false;  // The tag of `ir_version`.
  std::span<const std::byte> bytes = AsBytes(text);
  bool has_opsets = false;
  while (!bytes.empty()) {
    const std::optional<uint64_t> tag = TakeVarint(bytes);
    if (!tag) return bytes.size() < kLongestVarint;
    const uint64_t field = *tag / 8;
    const uint64_t encoding = *tag % 8;
    if (field == 0 || field > kLastField || (encoding != kVarint && encoding != kDelimited)) {
      return false;
    }
    const std::optional<uint64_t> value = TakeVarint(bytes);
    if (!value) return bytes.size() < kLongestVarint;
    if (encoding == kDelimited) {
      if (*value > bytes.size()) return true;
      bytes = bytes.subspan(*value);
    }
    has_opsets = has_opsets || field == kOpsetField;
  }
  return !has_opsets;
}

}  // namespace

bool IsGitLfsPointer(std::string_view contents) {
  return KindOfFile(contents) == FileKind::kGitLfsPointer;
}

std::string_view DiagnoseModelFile(std::string_view contents) {
  if (IsCutOff(contents)) return "an ONNX model that is cut off; download or export it again";
  switch (KindOfFile(contents)) {
    case FileKind::kEmpty:
      return "empty, not an ONNX model";
    case FileKind::kGitLfsPointer:
      return "a Git LFS pointer, not an ONNX model; fetch the file with `git lfs pull`";
    case FileKind::kHtml:
      return "an HTML page, not an ONNX model; download the raw file";
    case FileKind::kPickle:
      return "a PyTorch or other Python pickle, not an ONNX model; export it with "
             "torch.onnx.export";
    case FileKind::kZip:
      return "a ZIP archive, such as a PyTorch checkpoint (a zipped pickle), not an ONNX model; "
             "export it with torch.onnx.export";
    case FileKind::kSafetensors:
      return "a safetensors file, which holds weights and no graph, not an ONNX model";
    case FileKind::kNpy:
      return "a .npy file, which holds one tensor and no graph, not an ONNX model";
    case FileKind::kGzip:
      return "compressed with gzip, not an ONNX model; unpack it first";
    case FileKind::kOther:
      break;
  }
  if (contents.size() > std::numeric_limits<int32_t>::max()) {
    return "larger than the 2 GiB that an ONNX model can hold; save the weights as external data";
  }
  return "not an ONNX model, or one that is damaged or nested too deeply";
}

}  // namespace ingot::frontend::onnx
