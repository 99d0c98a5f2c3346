#include "compiler/frontend/model_folder.h"

#include <array>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "base/files/file.h"
#include "base/text/join.h"
#include "base/text/printable.h"
#include "formats/file_kind.h"

namespace ingot {
namespace {

namespace fs = std::filesystem;

constexpr std::array kKeptFiles = {
    "chat_template.jinja",       "chat_template.json",      "config.json",
    "genai_config.json",         "generation_config.json",  "modules.json",
    "sentence_bert_config.json", "special_tokens_map.json", "tokenizer.json",
    "tokenizer_config.json",
};
// In order of preference. The hub keeps a model's ONNX files in a folder of their own.
constexpr std::array kModelFolders = {"", "onnx"};
constexpr std::array kModelNames = {"model.onnx", "decoder_model_merged.onnx"};

constexpr size_t kLongestCause = 160;

bool Exists(const fs::path& path) {
  std::error_code error;
  return fs::exists(fs::symlink_status(path, error));
}

nlohmann::json ParseAsPythonWrites(std::string text) {
  for (const std::string_view word : {"Infinity", "NaN"}) {
    for (size_t at = 0; (at = text.find(word, at)) != std::string::npos;) {
      text.replace(at, word.size(), std::format("{:<{}}", '0', word.size()));
    }
  }
  return nlohmann::json::parse(text);
}

// Windows's editors add a byte-order mark, which the readers of these files do not expect.
Status Keep(const std::string& name, ModelFolder& folder) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  const fs::path path = fs::path(folder.path) / name;
  if (!Exists(path)) return {};
  INGOT_ASSIGN_OR_RETURN(std::string text, ReadFile(path));
  if (text.starts_with(kByteOrderMark)) text.erase(0, kByteOrderMark.size());
  if (KindOfFile(text) == FileKind::kGitLfsPointer) {
    return BadInput("{} is only a Git LFS pointer; run `git lfs pull`", path.string());
  }
  try {
    if (name.ends_with(".json")) ParseAsPythonWrites(text);
  } catch (const nlohmann::json::exception& error) {
    const std::string_view cause = error.what();
    return BadInput("{} is not valid JSON: {}", path.string(),
                    Printable(cause.substr(cause.find(' ') + 1, kLongestCause)));
  }
  folder.files[name] = std::move(text);
  return {};
}

// Sentence Transformers lists the steps after the model, each with its settings in a folder.
Status KeepModules(ModelFolder& folder) {
  for (const nlohmann::json& module : folder.Settings("modules.json")) {
    if (!module.contains("path") || !module["path"].is_string()) continue;
    const fs::path path = module["path"].get<std::string>();
    if (!path.empty() && path == path.filename() && path != "..") {
      INGOT_RETURN_IF_ERROR(Keep(path / "config.json", folder));
    }
  }
  return {};
}

std::set<std::string> OnnxFilesIn(const fs::path& folder) {
  std::set<std::string> names;
  std::error_code error;
  for (const fs::path part : kModelFolders) {
    for (fs::directory_iterator file(folder / part, error); file != fs::directory_iterator();
         file.increment(error)) {
      if (file->path().extension() == ".onnx") names.insert(part / file->path().filename());
    }
  }
  return names;
}

}  // namespace

Result<ModelFolder> ModelFolder::Read(const std::string& path) {
  ModelFolder folder{path};
  for (const char* name : kKeptFiles) INGOT_RETURN_IF_ERROR(Keep(name, folder));
  INGOT_RETURN_IF_ERROR(KeepModules(folder));
  return folder;
}

nlohmann::json ModelFolder::Settings(const std::string& name) const {
  return files.contains(name) ? ParseAsPythonWrites(files.at(name)) : nlohmann::json();
}

Result<std::string> FindModelIn(const std::string& folder) {
  const std::set<std::string> names = OnnxFilesIn(folder);
  if (names.empty()) {
    return BadInput(
        "the folder {} has no .onnx file; export the model with `optimum-cli export "
        "onnx --model MODEL FOLDER`, or with ONNX Runtime's model builder",
        folder);
  }
  if (names.size() == 1) return (fs::path(folder) / *names.begin()).string();
  for (const fs::path part : kModelFolders) {
    if (names.contains(part / "encoder_model.onnx")) break;
    for (const char* name : kModelNames) {
      if (names.contains(part / name)) return (folder / part / name).string();
    }
  }
  return BadInput("the folder {} has several models: {}; name one of those files", folder,
                  QuoteFirstFew(std::vector(names.begin(), names.end())));
}

}  // namespace ingot
