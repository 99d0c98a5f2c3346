#include "runtime/train/facts.h"

#include <algorithm>
#include <fstream>

#include "base/file.h"
#include "base/glob.h"
#include "base/join.h"

namespace ingot::train {
namespace {

using checkpoint::Facts;

constexpr size_t kEndBytes = 16 << 10;
constexpr size_t kBlockBytes = 256 << 10;
// Reading all of a large data set at each start would take too long.
constexpr uint64_t kMostHashedBytes = 256 << 20;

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

Result<Facts> DescribeFiles(const std::string& flag, std::span<const std::string> globs) {
  INGOT_ASSIGN_OR_RETURN(const std::vector<std::string> paths, FindFiles(globs));
  uint64_t total = 0;
  std::string ends;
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
  return facts;
}

Facts SettingsFacts(const Bundle& bundle, const Job& job, const data::BatchOptions& feed) {
  Facts facts;
  const auto add = [&](const char* flag, const auto& value) {
    facts[flag] = std::format("{}", value);
  };
  add("--loss", bundle.manifest().training->loss);
  add("--batch-size", feed.batch_size);
  add("--accumulate", job.accumulate);
  add("--ignore-label", job.ignored_label);
  add("--feature",
      Join(feed.features, " ", [](const auto& each) { return each.input + '=' + each.key; }));

  if (!feed.images.stored_shape.empty()) add("--stored-shape", Join(feed.images.stored_shape, "x"));
  add("--resize", feed.images.resize);
  add("--random-crop", feed.images.random_crop);
  add("--random-flip", feed.images.random_flip);
  add("--scale", feed.images.scale);
  if (feed.images.mean) add("--mean", "checksum " + Fingerprint(feed.images.mean->data.bytes));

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
  if (schedule.decay == Schedule::Decay::kCosine) {
    if (job.steps) add("--steps", *job.steps);
    if (feed.epochs) add("--epochs", *feed.epochs);
  }
  return facts;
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
  // Paths may differ from host to host.
  if (job.save) facts["--save"] = "given";
  if (const std::optional<CheckpointPolicy>& policy = job.checkpoints) {
    facts["--checkpoint-dir"] = "given";
    facts["--checkpoint-every"] =
        policy->every_steps ? std::to_string(*policy->every_steps) : FormatDuration(policy->every);
  }
  return facts;
}

}  // namespace ingot::train
