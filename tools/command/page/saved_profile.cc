#include "tools/command/page/saved_profile.h"

#include <algorithm>

#include "base/files/file.h"

namespace ingot {
namespace {

// Unlike Json, it never copies its members as it grows, which would recurse as deep as they nest.
using Parsed = nlohmann::json;

// Null if there is none.
const Parsed& Member(const Parsed& object, const char* key) {
  static const Parsed kNull;
  return object.contains(key) ? object[key] : kNull;
}

std::string TextOf(const Parsed& value) {
  return value.is_string() ? value.get<std::string>() : "";
}

Json NumbersOf(const Parsed& object) {
  Json numbers = Json::object();
  for (const auto& [key, value] : object.items()) {
    if (value.is_number()) numbers[key] = value.get<double>();
  }
  return numbers;
}

Json FiguresOf(const Parsed& report) {
  Json figures = NumbersOf(report);
  figures["kernels"] = Json::array();
  for (const Parsed& step : report["kernels"]) {
    Json numbers = NumbersOf(step);
    numbers["bound"] = TextOf(Member(step, "bound"));
    figures["kernels"].push_back(std::move(numbers));
  }
  figures["unfused"] = NumbersOf(Member(report, "unfused"));
  const Parsed& roofline = Member(report, "roofline");
  figures["roofline"] = NumbersOf(roofline);
  Json& bandwidths = figures["roofline"]["bandwidths"] = Json::array();
  for (const Parsed& bandwidth : Member(roofline, "bandwidths"))
    bandwidths.push_back(NumbersOf(bandwidth));
  return figures;
}

bool TimesEachStep(const Parsed& steps, const SavedProfile& profile, const Bundle& bundle) {
  const auto has_time = [](const Parsed& step) { return Member(step, "median_ms").is_number(); };
  for (const manifest::Program& program : bundle.manifest().programs) {
    for (const manifest::EntryPoint& entry : program.entry_points) {
      if (program.target != profile.target || entry.name != profile.entry_point) continue;
      return steps.size() == entry.steps.size() &&
             std::all_of(steps.begin(), steps.end(), has_time);
    }
  }
  return false;
}

}  // namespace

Result<SavedProfile> ReadProfile(const std::string& path, const Bundle& bundle) {
  const auto refuse = [&](std::string_view fault) {
    return BadInput("--profile: '{0}' {1}; make it with `ingot bench {2} --kernels --json > {0}`",
                    path, fault, bundle.path());
  };
  INGOT_ASSIGN_OR_RETURN(const std::string text, ReadFile(path));
  const Parsed report = Parsed::parse(text, nullptr, /*allow_exceptions=*/false);
  const std::string digest = TextOf(Member(report, "bundle_digest"));
  const Parsed& steps = Member(report, "kernels");
  if (digest.empty() || !steps.is_array()) return refuse("is no profile of kernels");
  if (digest != bundle.digest().Hex()) return refuse("is a profile of another bundle");

  SavedProfile profile{TextOf(Member(report, "target")), TextOf(Member(report, "entry_point"))};
  if (!TimesEachStep(steps, profile, bundle))
    return refuse("does not time each of the bundle's steps");
  for (const auto& [name, size] : Member(report, "dimensions").items()) {
    if (!size.is_number_integer()) return refuse("has a dimension that is no whole number");
    profile.dimensions.push_back(std::format("{}={}", name, size.get<int64_t>()));
  }
  profile.figures = FiguresOf(report);
  return profile;
}

}  // namespace ingot
