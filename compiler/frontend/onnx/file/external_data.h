// Finds and maps the files in which a model keeps tensors apart from its graph.

#ifndef INGOT_COMPILER_FRONTEND_ONNX_FILE_EXTERNAL_DATA_H_
#define INGOT_COMPILER_FRONTEND_ONNX_FILE_EXTERNAL_DATA_H_

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/files/file.h"
#include "base/status.h"

namespace ingot::frontend::onnx {

// A model may not name just any file. Data is sought beside the model's path as given, and then
// beside each link that leads on to the file. Its real path must lie under one of those folders,
// or among the blobs of a Hugging Face cache that holds one.
class ExternalData {
 public:
  explicit ExternalData(const std::string& model_path);

  Result<std::shared_ptr<const MappedFile>> Open(std::string_view location);

 private:
  Result<std::filesystem::path> Find(const std::filesystem::path& location) const;

  std::vector<std::filesystem::path> folders_;  // In which data is sought.
  std::map<std::string, std::shared_ptr<const MappedFile>, std::less<>> files_;
};

}  // namespace ingot::frontend::onnx

#endif  // INGOT_COMPILER_FRONTEND_ONNX_FILE_EXTERNAL_DATA_H_
