#include "formats/tensors/tensor_file.h"

#include <algorithm>

#include "base/files/file.h"
#include "base/text/join.h"
#include "formats/file_kind.h"
#include "formats/tensors/npy.h"
#include "formats/tensors/safetensors.h"
#include "formats/tensors/tensor_proto.h"

namespace ingot {
namespace {

Result<std::vector<Tensor>> AsList(Result<Tensor> tensor) {
  if (!tensor.ok()) return tensor.status();
  return std::vector{*std::move(tensor)};
}

}  // namespace

Result<std::vector<Tensor>> ParseTensors(const SharedBytes& file) {
  switch (KindOfFile(AsText(file.bytes))) {
    case FileKind::kNpy:
      return AsList(ParseNpy(file));
    case FileKind::kZip:
      return ParseNpz(file);
    case FileKind::kSafetensors: {
      INGOT_ASSIGN_OR_RETURN(Safetensors contents, ParseSafetensors(file));
      return std::move(contents.tensors);
    }
    case FileKind::kEmpty:
      return BadInput("it is empty");
    case FileKind::kGitLfsPointer:
      return BadInput("it is a Git LFS pointer; fetch the file with `git lfs pull`");
    case FileKind::kHtml:
      return BadInput("it is an HTML page; download the raw file");
    case FileKind::kPickle:
      return BadInput("it is a Python pickle; save the tensors as .npz or safetensors");
    case FileKind::kGzip:
      return BadInput("it is compressed with gzip; unpack it with `gunzip`");
    case FileKind::kOther:
      break;
  }
  if (std::optional<Result<Tensor>> tensor = ParseTensorProto(file)) {
    return AsList(*std::move(tensor));
  }
  return BadInput("it is not a .npy, .npz or safetensors file, nor a whole ONNX tensor (.pb)");
}

Result<std::vector<Tensor>> ReadTensors(const std::string& path) {
  INGOT_ASSIGN_OR_RETURN(const SharedBytes file, SharedBytes::Map(path));
  Result<std::vector<Tensor>> tensors = ParseTensors(file);
  if (!tensors.ok()) return tensors.status().At(std::format("cannot read '{}'", path));
  return tensors;
}

Result<Tensor> ReadTensor(const std::string& path, std::string_view name) {
  INGOT_ASSIGN_OR_RETURN(std::vector<Tensor> tensors, ReadTensors(path));
  if (tensors.empty()) return BadInput("'{}' holds no tensor", path);
  if (tensors.size() == 1) tensors[0].name = name;
  const auto named = std::ranges::find(tensors, name, &Tensor::name);
  if (named != tensors.end()) return std::move(*named);
  std::vector<std::string> names(tensors.size());
  std::ranges::transform(tensors, names.begin(), &Tensor::name);
  return BadInput("'{}' holds {}, and no tensor named '{}'", path, QuoteFirstFew(names), name);
}

Status WriteTensors(const std::string& path, std::span<const TensorView> tensors) {
  if (path.ends_with(".safetensors")) return WriteSafetensors(path, tensors);
  if (!path.ends_with(".npy")) return WriteNpz(path, tensors);
  if (tensors.size() == 1) return WriteNpy(path, tensors.front());
  return BadInput("'{}' can hold one tensor, not {}; name a .npz file", path, tensors.size());
}

}  // namespace ingot
