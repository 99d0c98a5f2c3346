#include "runtime/train/weights/weight_source.h"

#include <filesystem>
#include <set>

#include "base/hash.h"
#include "base/option.h"
#include "base/text/join.h"
#include "formats/tensors/safetensors.h"
#include "formats/tensors/tensor_file.h"
#include "runtime/checkpoint/directory.h"
#include "runtime/train/state/model_facts.h"
#include "runtime/train/weights/pretrained.h"

namespace ingot::train {
namespace {

// The weights that can change, and that none of `tensors` gives a value.
std::vector<manifest::Initializer> LeftOut(const Bundle& bundle, std::span<const Tensor> tensors) {
  std::set<std::string_view> given;
  for (const Tensor& tensor : tensors) given.insert(tensor.name);
  std::vector<manifest::Initializer> left_out = bundle.manifest().initializers;
  std::erase_if(left_out, [&](const manifest::Initializer& each) {
    return !each.checksum.empty() || given.contains(each.name);
  });
  return left_out;
}

// Empty if the bundle is too old to record it, and holds no plain copy of the weight.
std::string DigestOf(const manifest::Initializer& weight, const Bundle& bundle) {
  if (!weight.digest.empty() || !bundle.manifest().training) return weight.digest;
  for (const manifest::Parameter& parameter : bundle.manifest().training->parameters) {
    if (parameter.name == weight.name && parameter.in_model() && parameter.splits.empty()) {
      const Result<SharedBytes> value = bundle.ReadSection(parameter.initial);
      return value.ok() ? Hash(value->bytes).Hex() : "";
    }
  }
  return "";
}

Status CheckFrozen(std::span<const manifest::Initializer> weights, const checkpoint::Facts& model,
                   const Bundle& bundle) {
  std::vector<std::string> different;
  for (const manifest::Initializer& weight : weights) {
    const std::optional<std::string> frozen = FrozenFingerprint(model, weight.name);
    if (!frozen) continue;
    const std::string digest = DigestOf(weight, bundle);
    if (digest.empty()) {
      return BadInput(
          "the checkpoint leaves out the frozen '{}', and the bundle is too old to tell whether it "
          "has the same value; compile the model again",
          weight.name);
    }
    if (!digest.starts_with(*frozen)) different.push_back(weight.name);
  }
  if (different.empty()) return {};
  return BadInput(
      "the checkpoint leaves out the frozen {}, and was trained with other values there than the "
      "bundle has; use the file that {} writes in training, which has all weights, or first "
      "give the bundle the weights that the training started from, with `ingot reweight`",
      QuoteFirstFew(different), Option("save"));
}

void NoteLeftOut(std::span<const manifest::Initializer> weights, const std::string& path,
                 WeightSource& source) {
  std::vector<std::string> names;
  for (const manifest::Initializer& weight : weights) {
    if (!weight.is_internal) names.push_back(weight.name);
  }
  if (names.empty()) return;
  source.notes.push_back(std::format("'{}' has no value for {}, so the bundle's own is used there",
                                     path, QuoteFirstFew(names)));
}

Result<WeightSource> ReadCheckpoint(const std::string& path, const Bundle& bundle) {
  INGOT_ASSIGN_OR_RETURN(checkpoint::Checkpoint saved, checkpoint::Directory::Peek(path));
  const checkpoint::Header& header = saved.header;
  WeightSource source = {std::move(saved.tensors)};
  std::erase_if(source.tensors, [&](const Tensor& tensor) {
    return !header.model.contains(WeightFact(tensor.name));
  });
  if (!checkpoint::HasManifest(path)) {
    source.notes.push_back(
        std::format("the weights are those of step {}, the newest in '{}'", header.step, path));
  }
  std::vector<manifest::Initializer> left_out = LeftOut(bundle, source.tensors);
  INGOT_RETURN_IF_ERROR(CheckFrozen(left_out, header.model, bundle)
                            .At(std::format("cannot use the weights in '{}'", path)));
  std::erase_if(left_out, [&](const manifest::Initializer& weight) {
    return FrozenFingerprint(header.model, weight.name).has_value();
  });
  NoteLeftOut(left_out, path, source);
  return source;
}

// Hugging Face's libraries write this into each file.
bool IsPretrained(const std::string& path) {
  const Result<SharedBytes> file = SharedBytes::Map(path);
  const Result<Safetensors> contents = file.ok() ? ListSafetensors(*file) : file.status();
  return contents.ok() && contents->metadata.contains("format");
}

Result<WeightSource> ReadFiles(std::span<const std::string> files, const std::string& path,
                               const Bundle& bundle) {
  WeightSource source;
  for (const std::string& file : files) {
    INGOT_ASSIGN_OR_RETURN(const std::vector<Tensor> tensors, ReadTensors(file));
    source.tensors.insert(source.tensors.end(), tensors.begin(), tensors.end());
  }
  const auto dropped = FitToInitializers(source.tensors, bundle.manifest().initializers,
                                         IsPretrained(files.front()));
  if (!dropped.ok())
    return dropped.status().At(std::format("cannot use the weights in '{}'", path));
  if (!dropped->empty()) {
    source.notes.push_back(std::format("'{}' also has {}, which the model has no use for", path,
                                       QuoteFirstFew(*dropped)));
  }
  NoteLeftOut(LeftOut(bundle, source.tensors), path, source);
  return source;
}

}  // namespace

Result<WeightSource> ReadWeightSource(const std::string& path, const Bundle& bundle) {
  INGOT_ASSIGN_OR_RETURN(const std::vector<std::string> files, ListPretrainedFiles(path));
  if (!files.empty()) return ReadFiles(files, path, bundle);
  std::error_code absent;
  return std::filesystem::is_directory(path, absent) ? ReadCheckpoint(path, bundle)
                                                     : ReadFiles({&path, 1}, path, bundle);
}

}  // namespace ingot::train
