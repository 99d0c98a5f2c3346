// A folder as exporters and Hugging Face's hub lay it out: a model, its tokenizer and its settings.

#ifndef INGOT_COMPILER_FRONTEND_MODEL_FOLDER_H_
#define INGOT_COMPILER_FRONTEND_MODEL_FOLDER_H_

#include <map>
#include <nlohmann/json_fwd.hpp>
#include <string>

#include "base/status.h"

namespace ingot {

struct ModelFolder {
  static Result<ModelFolder> Read(const std::string& path);

  // One of the .json files, or null if there is none. Numbers that are not finite become 0.
  nlohmann::json Settings(const std::string& name) const;

  std::string path;
  // What a bundle keeps of it, by their names within the folder. Each .json file is valid.
  std::map<std::string, std::string> files;
};

// The path of a folder's ONNX file. It is an error if there is no clear choice.
Result<std::string> FindModelIn(const std::string& folder);

}  // namespace ingot

#endif  // INGOT_COMPILER_FRONTEND_MODEL_FOLDER_H_
