// Finds and maps the files in which a model keeps tensors apart from its graph.

#ifndef INGOT_COMPILER_IMPORT_EXTERNAL_DATA_H_
#define INGOT_COMPILER_IMPORT_EXTERNAL_DATA_H_

#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>

#include "base/file.h"
#include "base/status.h"

namespace ingot::onnx {

// A model may not name just any file. Data is sought beside the model's path as given, and then
// beside the file that this links to; its real path must lie under one of those two folders.
class ExternalData {
 public:
  explicit ExternalData(const std::string& model_path);

  Result<std::shared_ptr<const MappedFile>> Open(std::string_view location);

 private:
  Result<std::filesystem::path> Find(const std::filesystem::path& location) const;

  std::filesystem::path given_folder_;
  std::filesystem::path real_folder_;
  std::map<std::string, std::shared_ptr<const MappedFile>, std::less<>> files_;
};

}  // namespace ingot::onnx

#endif  // INGOT_COMPILER_IMPORT_EXTERNAL_DATA_H_
