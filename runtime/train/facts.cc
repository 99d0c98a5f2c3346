#include "runtime/train/facts.h"

#include <algorithm>

#include "base/file.h"
#include "base/glob.h"
#include "base/join.h"

namespace ingot::train {
namespace {

using checkpoint::Facts;

// Reading all of a data set would take too long.
constexpr size_t kSampledBytes = 16 << 10;

Result<std::string> DescribeFiles(std::span<const std::string> globs) {
  INGOT_ASSIGN_OR_RETURN(const std::vector<std::string> paths, FindFiles(globs));
  uint64_t total = 0;
  std::string samples;
  for (const std::string& path : paths) {
    INGOT_ASSIGN_OR_RETURN(const MappedFile file, MappedFile::Open(path));
    const std::span<const std::byte> bytes = file.bytes();
    const size_t sampled = std::min(bytes.size(), kSampledBytes);
    samples += Fingerprint(bytes.first(sampled)) + Fingerprint(bytes.last(sampled));
    total += bytes.size();
  }
  return std::format("{} of {} bytes with checksum {}", FormatCount(std::ssize(paths), "file"),
                     total, Fingerprint(AsBytes(samples)));
}

}  // namespace

Result<Facts> OrderFacts(const data::BatchOptions& feed) {
  INGOT_ASSIGN_OR_RETURN(const std::string files, DescribeFiles(feed.globs));
  return Facts{{"--data", files},
               {"--skip", std::to_string(feed.skip)},
               {"--no-shuffle", std::format("{}", !feed.shuffle)}};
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
    INGOT_ASSIGN_OR_RETURN(facts["--eval-data"], DescribeFiles(job.eval_data));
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
