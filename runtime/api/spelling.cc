#include "runtime/api/spelling.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <format>

#include "base/option.h"
#include "base/text/printable.h"
#include "runtime/api/include/ingot.h"

namespace ingot::api {
namespace {

// The options that the library has itself. The others are for compiling, which a C program leaves
// to the command, and a Python program to `ingot.compile`.
struct OwnOption {
  std::string_view flag;
  std::string_view in_c;
  std::string_view keyword = flag;  // Empty if `in_c` serves for Python too.
};

constexpr auto kOwnOptions = std::to_array<OwnOption>({
    {"device", "ingot_load_options.device"},
    {"weights", "ingot_load_options.weights"},
    {"coordinator", "ingot_job_options.coordinator"},
    {"timeout", "ingot_job_options.timeout"},
    {"connect-timeout", "ingot_job_options.connect_timeout"},
    {"collective-timeout", "ingot_job_options.collective_timeout"},
    {"token-file", "ingot_job_options.token_file"},
    {"tls-ca", "ingot_job_options.tls_ca"},
    {"tls-cert", "ingot_job_options.tls_cert"},
    {"tls-key", "ingot_job_options.tls_key"},
    {"cache-memory", "ingot_generator_options.cache_memory"},
    {"lr", R"("learning_rate")", "learning_rate"},
    {"clip-norm", R"("clip_norm")"},
    {"separate-batches", R"("separate_batches")"},
    {"ignore-label", "the ignored label", "ignored_label"},
    {"warmup", "a warm-up", ""},  // The caller's own loop sets the rate.
});

std::string ForC(std::string_view name, std::string_view value) {
  const auto own = std::ranges::find(kOwnOptions, name, &OwnOption::flag);
  if (own == kOwnOptions.end()) return AsFlag(name, value);
  return value.empty() ? std::string(own->in_c) : std::format("{} = \"{}\"", own->in_c, value);
}

std::string ForPython(std::string_view name, std::string_view value) {
  const auto own = std::ranges::find(kOwnOptions, name, &OwnOption::flag);
  if (own == kOwnOptions.end()) return AsKeyword(name, value);
  return own->keyword.empty() ? ForC(name, value) : AsKeyword(own->keyword, value);
}

std::atomic<OptionSpeller> speller = ForC;

}  // namespace

std::string ForCaller(std::string_view message) {
  return PrintableMessage(SpellOptions(message, speller));
}

}  // namespace ingot::api

void ingot_set_spelling(int spelling) {
  ingot::api::speller = spelling == INGOT_SPELL_PYTHON ? ingot::api::ForPython : ingot::api::ForC;
}
