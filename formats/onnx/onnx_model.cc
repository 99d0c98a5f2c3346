#include "formats/onnx/onnx_model.h"

#include <fcntl.h>
#include <unistd.h>

#include <array>
#include <filesystem>
#include <vector>

#include "base/files/file.h"
#include "base/files/file_access.h"
#include "formats/onnx/proto_writer.h"

namespace ingot {
namespace {

using Bytes = std::span<const std::byte>;

// The numbers of fields in onnx.proto.
constexpr int kModelGraph = 7;
constexpr int kGraphInitializer = 5;
constexpr int kTensorDims = 1;
constexpr int kTensorDataType = 2;
constexpr int kTensorName = 8;
constexpr int kTensorRawData = 9;
constexpr int kTensorExternalData = 13;
constexpr int kTensorDataLocation = 14;
constexpr int kEntryKey = 1;
constexpr int kEntryValue = 2;

// Smaller tensors may be shapes, which ONNX's shape inference reads only from the model itself.
constexpr size_t kMinExternalBytes = 1024;

// Lets a reader map each tensor.
constexpr size_t kExternalAlignment = 4096;

// One `initializer` field of a graph: `head`, and then `data`.
struct Initializer {
  std::string head;
  Bytes data;
};

ProtoWriter Describe(const TensorView& tensor) {
  ProtoWriter proto;
  for (const int64_t size : tensor.shape) proto.Integer(kTensorDims, size);
  proto.Integer(kTensorDataType, static_cast<int>(tensor.type)).String(kTensorName, tensor.name);
  return proto;
}

Initializer Inline(const TensorView& tensor) {
  const std::string fields = Describe(tensor).Open(kTensorRawData, tensor.data.size()).bytes();
  return {
      ProtoWriter().Open(kGraphInitializer, fields.size() + tensor.data.size()).bytes() + fields,
      tensor.data};
}

Initializer External(const TensorView& tensor, const std::string& location, uint64_t offset) {
  ProtoWriter proto = Describe(tensor);
  const auto add = [&](std::string_view key, std::string_view value) {
    proto.Message(kTensorExternalData,
                  ProtoWriter().String(kEntryKey, key).String(kEntryValue, value));
  };
  add("location", location);
  add("offset", std::to_string(offset));
  add("length", std::to_string(tensor.data.size()));
  proto.Integer(kTensorDataLocation, 1);
  return {ProtoWriter().Message(kGraphInitializer, proto).bytes()};
}

uint64_t GraphBytes(std::span<const Initializer> initializers) {
  uint64_t bytes = 0;
  for (const auto& [head, data] : initializers) bytes += head.size() + data.size();
  return bytes;
}

// A message field that comes twice is merged, so a second graph adds its initializers to the first.
Status AppendModel(AtomicFile& file, Bytes model, std::span<const Initializer> initializers) {
  INGOT_RETURN_IF_ERROR(file.Append(model));
  INGOT_RETURN_IF_ERROR(
      file.Append(AsBytes(ProtoWriter().Open(kModelGraph, GraphBytes(initializers)).bytes())));
  for (const auto& [head, data] : initializers) {
    INGOT_RETURN_IF_ERROR(file.Append(AsBytes(head)));
    INGOT_RETURN_IF_ERROR(file.Append(data));
  }
  return file.Sync();
}

// Weights that move out of a model's file keep its access. An AtomicFile takes that from the file
// that it replaces, so an empty one stands in for a moment.
Result<AtomicFile> CreateDataFile(const std::string& path, const std::string& model) {
  if (access(model.c_str(), F_OK) != 0) return AtomicFile::Create(path);
  const FileDescriptor empty(open(path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600));
  if (empty.valid()) CopyAccess(model, empty.get());
  Result<AtomicFile> file = AtomicFile::Create(path);
  if (empty.valid()) unlink(path.c_str());
  return file;
}

}  // namespace

Status WriteOnnx(const std::string& path, Bytes model, std::span<const TensorView> tensors,
                 uint64_t max_bytes) {
  INGOT_ASSIGN_OR_RETURN(AtomicFile file, AtomicFile::Create(path));
  std::vector<Initializer> initializers;
  for (const TensorView& tensor : tensors) initializers.push_back(Inline(tensor));
  const uint64_t graph_bytes = GraphBytes(initializers);
  const size_t key_bytes = ProtoWriter().Open(kModelGraph, graph_bytes).bytes().size();
  if (model.size() + key_bytes + graph_bytes <= max_bytes) {
    INGOT_RETURN_IF_ERROR(AppendModel(file, model, initializers));
    return file.Commit();
  }

  const std::filesystem::path data_path = path + ".data";
  INGOT_ASSIGN_OR_RETURN(AtomicFile data, CreateDataFile(data_path, path));
  static constexpr std::array<std::byte, kExternalAlignment> kZeros{};
  for (size_t i = 0; i < tensors.size(); ++i) {
    if (tensors[i].data.size() < kMinExternalBytes) continue;
    INGOT_RETURN_IF_ERROR(data.Append(std::span(kZeros).first(-data.size() % kExternalAlignment)));
    initializers[i] = External(tensors[i], data_path.filename(), data.size());
    INGOT_RETURN_IF_ERROR(data.Append(tensors[i].data));
  }
  INGOT_RETURN_IF_ERROR(data.Sync());
  INGOT_RETURN_IF_ERROR(AppendModel(file, model, initializers));
  INGOT_RETURN_IF_ERROR(data.Commit());
  return file.Commit();
}

}  // namespace ingot
