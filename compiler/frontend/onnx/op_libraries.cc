#include "compiler/frontend/onnx/op_libraries.h"

#include <elf.h>

#include <cstring>

#include "base/files/file.h"
#include "base/hash.h"
#include "base/option.h"
#include "compiler/frontend/builder/rejection.h"

namespace ingot::frontend::onnx {
namespace {

// The loader would crash on reading past the end. A linker writes the sections' table last.
bool IsCutOff(std::string_view library) {
  Elf64_Ehdr header;
  if (library.size() < sizeof(header)) return true;
  std::memcpy(&header, library.data(), sizeof(header));
  return header.e_ident[EI_CLASS] == ELFCLASS64 &&
         library.size() < header.e_shoff + uint64_t{header.e_shnum} * header.e_shentsize;
}

class LibraryReader {
 public:
  explicit LibraryReader(Model& model) : model_(model) {}

  void Add(const std::string& path) {
    // A copy, so that the bundle gets the very code whose shape rules have run.
    const auto contents = std::make_shared<const std::string>(ValueOrReject(ReadFile(path)));
    if (!digests_.insert(Hash(*contents)).second) return;
    contents->starts_with(ELFMAG) ? AddKernels(path, contents) : AddFunctions(path);
  }

 private:
  void AddKernels(const std::string& path, const std::shared_ptr<const std::string>& contents) {
    if (IsCutOff(*contents)) Reject("'{}' is a shared library that is cut off", path);
    Result<OpLibrary> loaded = OpLibrary::Load(AsBytes(*contents));
    if (!loaded.ok()) Reject("'{}': {}", path, loaded.status().message());
    const auto library = std::make_shared<const KernelLibrary>(
        *std::move(loaded),
        HostTensor(ElementType::kU8, {std::ssize(*contents)}, AsBytes(*contents).data(), contents),
        "library." + Hash(*contents).Hex());
    model_.libraries.push_back(library);
    for (const ingot_op& op : library->loaded.ops()) {
      const std::string_view domain = op.domain != nullptr ? op.domain : "";
      const OperatorId id{domain == "ai.onnx" ? "" : domain, op.name, ""};
      if (Claim(id, path)) model_.kernels.emplace(id, KernelDef{library.get(), &op});
    }
  }

  void AddFunctions(const std::string& path) {
    Model library = ReadFunctions(path);
    model_.libraries.push_back(library.storage);
    for (auto& [id, function] : library.functions) {
      function.opsets.insert(model_.opsets.begin(), model_.opsets.end());
      function.is_from_library = true;
      if (Claim(id, path)) model_.functions.emplace(id, std::move(function));
    }
  }

  // Whether the definition counts.
  bool Claim(const OperatorId& id, const std::string& path) {
    const auto [other, is_new] = sources_.emplace(id, path);
    if (!is_new) {
      Reject("both '{}' and '{}' define the operator {}", other->second, path, std::get<1>(id));
    }
    return !model_.functions.contains(id) && model_.user_defined.insert(id).second;
  }

  Model& model_;
  std::set<Digest> digests_;
  std::map<OperatorId, std::string> sources_;
};

}  // namespace

void AddOpLibraries(std::span<const std::string> paths, Model& model) {
  LibraryReader reader(model);
  try {
    for (const std::string& path : paths) reader.Add(path);
  } catch (const Rejection& rejection) {
    Reject("{}: {}", Option("op-library"), rejection.what());
  }
}

}  // namespace ingot::frontend::onnx
