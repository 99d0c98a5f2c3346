#include "compiler/frontend/model_folder.h"

#include <array>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "base/files/file.h"
#include "base/text/join.h"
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

bool Exists(const fs::path& path) {
  std::error_code error;
  return fs::exists(fs::symlink_status(path, error));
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
  if (name.ends_with(".json") && !nlohmann::json::accept(text)) {
    return BadInput("{} is not valid JSON in UTF-8; download or export it again", path.string());
  }
  folder.files[name] = std::move(text);
  return {};
}

// Sentence Transformers lists the steps after the model, each with its settings in a folder.
Status KeepModules(ModelFolder& folder) {
  if (!folder.files.contains("modules.json")) return {};
  for (const nlohmann::json& module : nlohmann::json::parse(folder.files.at("modules.json"))) {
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
