#include "compiler/generation/settings.h"

#include <nlohmann/json.hpp>
#include <set>

namespace ingot {
namespace {

using Json = nlohmann::json;

// Null where there is none.
const Json& Member(const Json& object, const char* key) {
  static const Json kNull;
  return object.contains(key) ? object[key] : kNull;
}

std::optional<int64_t> FirstCount(const Json& object, std::initializer_list<const char*> keys) {
  for (const char* key : keys) {
    const Json& value = Member(object, key);
    if (value.is_number_integer() && value.get<int64_t>() > 1) return value.get<int64_t>();
  }
  return std::nullopt;
}

std::optional<int64_t> RescaledAfter(const Json& config) {
  for (const char* name : {"rope_parameters", "rope_scaling"}) {
    const Json& rope = Member(config, name);
    const Json& type = Member(rope, rope.contains("rope_type") ? "rope_type" : "type");
    if (type != "longrope" && type != "su") continue;
    const char* key = "original_max_position_embeddings";
    return FirstCount(config.contains(key) ? config : rope, {key});
  }
  return std::nullopt;
}

// `value` is a token, or a list of them.
void AddTokens(const Json& value, std::set<int64_t>& tokens) {
  for (const Json& token : value) {
    if (token.is_number_unsigned()) tokens.insert(token.get<int64_t>());
  }
}

// A chat model ends its turn with its tokenizer's end token, which its configuration may not list.
void AddEndOfTokenizer(const ModelFolder& folder, std::set<int64_t>& tokens) {
  const Json settings = folder.Settings("tokenizer_config.json");
  const Json& end = Member(settings, "eos_token");
  const Json& text = end.is_object() ? Member(end, "content") : end;
  if (!text.is_string()) return;
  const Json tokenizer = folder.Settings("tokenizer.json");
  for (const Json& added : Member(tokenizer, "added_tokens")) {
    if (Member(added, "content") == text) AddTokens(Member(added, "id"), tokens);
  }
}

}  // namespace

DecoderSettings DecoderSettings::Of(const ModelFolder& folder) {
  const Json whole = folder.Settings("config.json");
  const Json& config = whole.contains("text_config") ? whole["text_config"] : whole;
  const Json genai = folder.Settings("genai_config.json");
  const Json& of_builder = Member(genai, "model");

  std::set<int64_t> ends;
  for (const Json& source : {folder.Settings("generation_config.json"), of_builder, config}) {
    if (ends.empty()) AddTokens(Member(source, "eos_token_id"), ends);
  }
  AddEndOfTokenizer(folder, ends);
  const std::optional<int64_t> context = FirstCount(of_builder, {"context_length"});
  return {.context = context ? context
                             : FirstCount(config, {"max_position_embeddings", "n_positions",
                                                   "max_seq_len", "max_sequence_length"}),
          .rescaled_after = RescaledAfter(config),
          .end_tokens = {ends.begin(), ends.end()}};
}

}  // namespace ingot
