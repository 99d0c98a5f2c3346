#include "runtime/train/loop/facts.h"

#include <algorithm>
#include <array>
#include <filesystem>
#include <fstream>

#include "base/files/file.h"
#include "base/files/glob.h"
#include "base/text/join.h"
#include "runtime/data/sources/image_folder.h"

namespace ingot::train {
namespace {

using checkpoint::Facts;

constexpr size_t kEndBytes = 16 << 10;
constexpr size_t kBlockBytes = 256 << 10;
// Reading all of a large data set at each start would take too long.
constexpr uint64_t kMostHashedBytes = 256 << 20;
constexpr size_t kMostHashedImages = 1024;

// Of all blocks, or of as many evenly spaced ones as kMostHashedBytes allows.
Result<std::string> HashContents(std::span<const std::string> paths, uint64_t total_bytes) {
  const auto stride =
      static_cast<std::streamoff>(kBlockBytes * (total_bytes / (kMostHashedBytes + 1) + 1));
  std::string block(kBlockBytes, '\0');
  std::string digests;
  for (const std::string& path : paths) {
    // A mapping would count the whole of it as this process's memory.
    std::ifstream file(path, std::ios::binary);
    for (std::streamoff at = 0; file; at += stride) {
      file.seekg(at).read(block.data(), std::ssize(block));
      digests += Fingerprint(AsBytes(block).first(file.gcount()));
    }
    if (!file.eof()) return Failed("cannot read '{}'", path);
  }
  return Fingerprint(AsBytes(digests));
}

// A folder counts by the names of all its images, and by the contents of some.
Result<std::vector<std::string>> FilesToHash(std::span<const std::string> globs,
                                             std::string& names) {
  INGOT_ASSIGN_OR_RETURN(const std::vector<std::string> paths, FindFiles(globs));
  std::vector<std::string> files;
  for (const std::string& path : paths) {
    if (std::error_code absent; !std::filesystem::is_directory(path, absent)) {
      files.push_back(path);
      continue;
    }
    const Result<std::vector<std::string>> images = data::ListImages(path);
    if (!images.ok()) return images.status().At(std::format("'{}'", path));
    names += Fingerprint(AsBytes(Join(*images, "\n")));
    for (size_t i = 0; i < images->size(); i += images->size() / kMostHashedImages + 1) {
      files.push_back(path + '/' + (*images)[i]);
    }
  }
  return files;
}

// Only what the user has said, so that a checkpoint from before there was more to say still agrees.
std::string DescribeInputs(const Job& job) {
  std::vector<std::string> parts;
  for (const auto& [name, options] : job.inputs) {
    const auto add = [&](bool is_given, std::string_view what, const auto& value) {
      if (is_given) parts.push_back(std::format("{} of '{}': {}", what, name, value));
    };
    constexpr std::array kRoles = {"", "image", "map", "plain"};
    add(options.role != data::Feature::Role::kUnspecified, "role",
        kRoles[static_cast<size_t>(options.role)]);
    add(options.channels_first.has_value(), "layout",
        options.channels_first == true ? "CHW" : "HWC");
    add(options.takes_nearest.has_value(), "resizing",
        options.takes_nearest == true ? "nearest" : "linear");
    add(!options.stored.shape.empty(), "stored shape", Join(options.stored.shape, "x"));
    add(options.stored.is_text || options.stored.type, "stored type",
        options.stored.type ? Name(*options.stored.type) : "text");
    add(options.scale != 1, "scale", options.scale);
    add(options.padding.has_value(), "padding", options.padding.value_or(0));
    add(options.is_mask, "role", "mask");
  }
  return Join(parts, ", ");
}

Result<Facts> DescribeFiles(const std::string& flag, std::span<const std::string> globs) {
  std::string ends;
  INGOT_ASSIGN_OR_RETURN(const std::vector<std::string> paths, FilesToHash(globs, ends));
  uint64_t total = 0;
  for (const std::string& path : paths) {
    INGOT_ASSIGN_OR_RETURN(const MappedFile file, MappedFile::Open(path));
    const std::span<const std::byte> bytes = file.bytes();
    const size_t length = std::min(bytes.size(), kEndBytes);
    ends += Fingerprint(bytes.first(length)) + Fingerprint(bytes.last(length));
    total += bytes.size();
  }
  INGOT_ASSIGN_OR_RETURN(const std::string contents, HashContents(paths, total));
  return Facts{
      {flag, std::format("{} of {} bytes with checksum {}", FormatCount(std::ssize(paths), "file"),
                         total, Fingerprint(AsBytes(ends)))},
      {"the contents of " + flag, "checksum " + contents}};
}

}  // namespace

Result<Facts> OrderFacts(const data::BatchOptions& feed) {
  INGOT_ASSIGN_OR_RETURN(Facts facts, DescribeFiles("--data", feed.globs));
  facts["--skip"] = std::to_string(feed.skip);
  facts["--no-shuffle"] = std::format("{}", !feed.shuffle);
  if (feed.drops_last) facts["--drop-last"] = "given";
  return facts;
}

Facts SettingsFacts(const Bundle& bundle, const Job& job, const data::BatchOptions& feed) {
  Facts facts;
  const auto add = [&](const char* flag, const auto& value) {
    facts[flag] = std::format("{}", value);
  };
  add("--loss", bundle.manifest().training->loss);
  if (const std::string& more = bundle.manifest().training->settings; !more.empty())
    add("the flags of compile", more);
  add("--batch-size", job.batch_size.value_or(feed.batch_size));
  if (job.separates_batches) add("--separate-batches", "given");
  add("--accumulate", job.accumulate);
  add("--ignore-label", job.ignored_label);
  add("--feature",
      Join(feed.features, " ", [](const auto& each) { return each.input + '=' + each.key; }));
  if (const std::string inputs = DescribeInputs(job); !inputs.empty())
    add("the flags for inputs", inputs);

  if (!feed.images.stored_shape.empty()) add("--stored-shape", Join(feed.images.stored_shape, "x"));
  add("--resize", feed.images.resize);
  add("--random-crop", feed.images.random_crop);
  add("--random-flip", feed.images.random_flip);
  add("--scale", feed.images.scale);
  if (feed.images.mean) add("--mean", "checksum " + Fingerprint(feed.images.mean->data.bytes));
  if (feed.images.deviation)
    add("--std", "checksum " + Fingerprint(feed.images.deviation->data.bytes));

  const Hyperparameters& hyperparameters = job.hyperparameters;
  add("--lr", hyperparameters.learning_rate);
  add("--momentum", hyperparameters.momentum);
  add("--weight-decay", hyperparameters.weight_decay);
  add("--beta1", hyperparameters.beta1);
  add("--beta2", hyperparameters.beta2);
  add("--epsilon", hyperparameters.epsilon);
  add("--clip-norm", hyperparameters.clip_norm);

  const Schedule& schedule = job.schedule;
  add("--warmup", schedule.warmup);
  add("--schedule", Schedule::kDecayNames[static_cast<size_t>(schedule.decay)]);
  add("--decay-every", schedule.decay_every);
  add("--decay-factor", schedule.decay_factor);
  add("--min-lr", schedule.min_rate);
  // Only then does the length of a run change what its steps do.
  if (schedule.decay == Schedule::Decay::kCosine || schedule.decay == Schedule::Decay::kLinear) {
    if (job.steps) add("--steps", *job.steps);
    if (feed.epochs) add("--epochs", *feed.epochs);
  }
  return facts;
}

Result<std::string> EvaluationBasis(const Job& job) {
  INGOT_ASSIGN_OR_RETURN(const Facts data, DescribeFiles("--eval-data", job.eval_data));
  return std::format("{} on {}", job.monitor.metric_name(), data.at("--eval-data"));
}

Result<Facts> JobFacts(const Bundle& bundle, const Job& job, const data::BatchOptions& feed) {
  INGOT_ASSIGN_OR_RETURN(Facts facts, OrderFacts(feed));
  facts.merge(SettingsFacts(bundle, job, feed));
  if (!job.eval_data.empty()) {
    INGOT_ASSIGN_OR_RETURN(Facts held_out, DescribeFiles("--eval-data", job.eval_data));
    facts.merge(held_out);
  }
  if (job.seed) facts["--seed"] = std::to_string(*job.seed);
  if (job.steps) facts["--steps"] = std::to_string(*job.steps);
  if (feed.epochs) facts["--epochs"] = std::to_string(*feed.epochs);
  if (job.eval_every) facts["--eval-every"] = std::to_string(*job.eval_every);
  if (job.monitor.patience) facts["--patience"] = std::to_string(*job.monitor.patience);
  if (job.monitor.keeps_checkpoint) facts["--keep-best"] = "given";
  // Paths may differ from host to host.
  if (job.monitor.save) facts["--save-best"] = "given";
  if (job.save) facts["--save"] = "given";
  if (const std::optional<CheckpointPolicy>& policy = job.checkpoints) {
    facts["--checkpoint-dir"] = "given";
    facts["--checkpoint-every"] =
        policy->every_steps ? std::to_string(*policy->every_steps) : FormatDuration(policy->every);
  }
  return facts;
}

}  // namespace ingot::train
