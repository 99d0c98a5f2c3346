#include "runtime/train/weights/pretrained.h"

#include <algorithm>
#include <cctype>
#include <filesystem>
#include <map>
#include <set>
#include <utility>

#include "base/files/file.h"
#include "base/shapes/element_values.h"
#include "base/text/json.h"

namespace ingot::train {
namespace {

namespace fs = std::filesystem;
using manifest::Initializer;
// Each initializer, under each of its names.
using Names = std::map<std::string, const Initializer*, std::less<>>;

// A new head is a small part of a model. If more than this has no value, the names have gone
// astray.
constexpr double kMostMissingShare = 0.1;

// Older files have TensorFlow's names for a normalisation's parameters.
std::string ModernName(const std::string& name) {
  if (name.ends_with(".gamma")) return name.substr(0, name.size() - 5) + "weight";
  if (name.ends_with(".beta")) return name.substr(0, name.size() - 4) + "bias";
  return name;
}

// What comes before the names on one side: a task's model, or a wrapper, holds the bare one.
struct Prefix {
  std::string of_file;
  std::string of_model;

  auto operator<=>(const Prefix&) const = default;

  const Initializer* Find(const std::string& name, const Names& names) const {
    const auto find = [&](const std::string& own) {
      return names.contains(own) ? names.at(own) : nullptr;
    };
    if (!name.starts_with(of_file)) return find(name);
    const std::string own = of_model + name.substr(of_file.size());
    if (const Initializer* found = find(own)) return found;
    return find(name) != nullptr ? find(name) : find(ModernName(own));
  }
};

// The one that matches most tensors, if it matches more than the plain names do.
Result<Prefix> ChoosePrefix(std::span<const Tensor> tensors, const Names& names) {
  std::map<Prefix, size_t> matches = {{Prefix(), 0}};
  std::set<std::string, std::less<>> stored;
  for (const Tensor& tensor : tensors) stored.insert(tensor.name);
  for (const auto& [name, initializer] : names) {
    for (size_t dot = name.find('.'); dot != std::string::npos; dot = name.find('.', dot + 1)) {
      if (stored.contains(name.substr(dot + 1))) ++matches[{"", name.substr(0, dot + 1)}];
    }
  }
  for (const std::string& name : stored) {
    for (size_t dot = name.find('.'); dot != std::string::npos; dot = name.find('.', dot + 1)) {
      if (names.contains(name.substr(dot + 1))) ++matches[{name.substr(0, dot + 1), ""}];
    }
    if (names.contains(name)) ++matches[Prefix()];
  }
  const auto best =
      std::ranges::max_element(matches, {}, [](const auto& each) { return each.second; });
  for (const auto& [prefix, count] : matches) {
    if (best->first == Prefix() || prefix == best->first || count < best->second) continue;
    return BadInput("its names fit the model both under '{}' and under '{}'; rename them",
                    best->first.of_file + best->first.of_model, prefix.of_file + prefix.of_model);
  }
  return best->first;
}

Status Widen(Tensor& tensor) {
  const size_t count = tensor.data.bytes.size() / ByteSize(tensor.type);
  const auto fill = [&](std::span<std::byte> wide) {
    VisitElementType(tensor.type, [&]<typename Half>(Half) {
      const auto* narrow = reinterpret_cast<const Half*>(tensor.data.bytes.data());
      std::transform(narrow, narrow + count, reinterpret_cast<float*>(wide.data()),
                     [](Half each) { return static_cast<float>(static_cast<double>(each)); });
    });
  };
  INGOT_ASSIGN_OR_RETURN(tensor.data, SharedBytes::Make(count * sizeof(float), fill));
  tensor.type = ElementType::kF32;
  return {};
}

std::string WithoutDigits(std::string name) {
  std::erase_if(name, [](unsigned char c) { return std::isdigit(c) != 0; });
  return name;
}

// Whether the tensors that the model has no name for are only those of other tasks: it has all its
// layers' weights, and the file has no further layers.
bool AreSpare(std::span<const Tensor> unknown, const std::map<const Initializer*, Tensor>& matched,
              std::span<const Initializer> initializers, const Prefix& prefix) {
  std::set<std::string> layers;
  double all = 0;
  double missing = 0;
  for (const Initializer& each : initializers) {
    if (each.is_internal || !each.checksum.empty()) continue;
    const auto bytes = static_cast<double>(TensorBytes(each.type, each.shape).value_or(0));
    all += bytes;
    missing += matched.contains(&each) ? 0 : bytes;
    if (WithoutDigits(each.name) == each.name) continue;
    if (!matched.contains(&each)) return false;
    layers.insert(WithoutDigits(each.name));
  }
  return missing <= kMostMissingShare * all &&
         std::ranges::none_of(unknown, [&](const Tensor& each) {
           const size_t start = each.name.starts_with(prefix.of_file) ? prefix.of_file.size() : 0;
           return layers.contains(
               WithoutDigits(prefix.of_model + ModernName(each.name).substr(start)));
         });
}

bool HaveOneValue(const Tensor& a, const Tensor& b) {
  return a.type == b.type && a.shape == b.shape && std::ranges::equal(a.data.bytes, b.data.bytes);
}

}  // namespace

Result<std::vector<std::string>> ListPretrainedFiles(const std::string& path) {
  std::error_code absent;
  const fs::path index = path.ends_with(".index.json")
                             ? fs::path(path)
                             : fs::path(path) / "model.safetensors.index.json";
  if (const fs::path whole = fs::path(path) / "model.safetensors"; fs::exists(whole, absent)) {
    return std::vector<std::string>{whole};
  }
  if (!fs::exists(index, absent)) return std::vector<std::string>();
  INGOT_ASSIGN_OR_RETURN(const std::string text, ReadFile(index));
  const auto json = ParseJson(text);
  if (!json.ok()) return json.status().At(std::format("cannot read '{}'", index.string()));
  std::set<std::string> shards;
  for (const auto& shard :
       json->contains("weight_map") ? (*json)["weight_map"] : nlohmann::ordered_json()) {
    if (shard.is_string())
      shards.insert(index.parent_path() / fs::path(shard.get<std::string>()).filename());
  }
  if (shards.empty()) return BadInput("'{}' has no weight_map that names files", index.string());
  return std::vector(shards.begin(), shards.end());
}

Result<std::vector<std::string>> FitToInitializers(std::vector<Tensor>& tensors,
                                                   std::span<const Initializer> initializers,
                                                   bool is_pretrained) {
  Names names;
  for (const Initializer& each : initializers) {
    names[each.name] = &each;
    for (const std::string& alias : each.aliases) names[alias] = &each;
  }
  INGOT_ASSIGN_OR_RETURN(const Prefix prefix, ChoosePrefix(tensors, names));
  std::map<const Initializer*, Tensor> matched;
  std::vector<Tensor> unknown;
  for (Tensor& tensor : std::exchange(tensors, {})) {
    const Initializer* own = prefix.Find(tensor.name, names);
    if (own == nullptr) {
      unknown.push_back(std::move(tensor));
    } else if (const auto [first, is_new] = matched.try_emplace(own, tensor);
               !is_new && !HaveOneValue(first->second, tensor)) {
      return BadInput("'{}' and '{}' differ, and are one tied weight in the model",
                      first->second.name, tensor.name);
    }
  }

  const bool are_spare = is_pretrained && AreSpare(unknown, matched, initializers, prefix);
  std::vector<std::string> dropped;
  for (Tensor& tensor : unknown) {
    if (are_spare) {
      dropped.push_back(tensor.name);
    } else if (!tensor.name.ends_with("num_batches_tracked") || matched.empty()) {
      tensors.push_back(std::move(tensor));
    }
  }
  for (auto& [own, tensor] : matched) {
    tensor.name = own->name;
    const bool is_half = IsFloat(tensor.type) && ByteSize(tensor.type) == 2;
    if (is_half && own->type == ElementType::kF32) INGOT_RETURN_IF_ERROR(Widen(tensor));
    tensors.push_back(std::move(tensor));
  }
  return dropped;
}

}  // namespace ingot::train
