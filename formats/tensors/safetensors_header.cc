#include "formats/tensors/safetensors_header.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>
#include <optional>
#include <set>
#include <utility>

#include "base/text/join.h"
#include "formats/file_kind.h"

namespace ingot {
namespace {

using nlohmann::json;

constexpr std::string_view kMetadataKey = "__metadata__";

struct Dtype {
  std::string_view name;
  ElementType type;
};

constexpr auto kDtypes = std::to_array<Dtype>({
    {"F16", ElementType::kF16},
    {"BF16", ElementType::kBF16},
    {"F32", ElementType::kF32},
    {"F64", ElementType::kF64},
    {"BOOL", ElementType::kBool},
    {"I8", ElementType::kI8},
    {"I16", ElementType::kI16},
    {"I32", ElementType::kI32},
    {"I64", ElementType::kI64},
    {"U8", ElementType::kU8},
    {"U16", ElementType::kU16},
    {"U32", ElementType::kU32},
    {"U64", ElementType::kU64},
});

// Takes the JSON as a stream of events, since a tree of it would hide names that repeat, and could
// take many times the file's size. Each event returns whether it fits the format.
class HeaderReader final : public json::json_sax_t {
 public:
  Result<SafetensorsHeader> Read(std::string_view text) {
    if (!json::sax_parse(text, this)) return error_;
    return std::move(header_);
  }

  bool start_object(size_t) override {
    if (place_ == Place::kOutside) return Enter(Place::kHeader);
    return place_ == Place::kHeader &&
           Enter(name_ == kMetadataKey ? Place::kMetadata : Place::kTensor);
  }

  bool key(std::string& text) override {
    if (place_ != Place::kHeader) {
      field_ = text;
      return true;
    }
    name_ = text;
    return names_.insert(text).second || Refuse(BadInput("it names '{}' twice", text));
  }

  bool string(std::string& text) override {
    if (place_ == Place::kMetadata) return header_.metadata.emplace(field_, text).second;
    if (place_ != Place::kTensor) return false;
    if (field_ == "dtype") dtype_ = text;
    return true;
  }

  bool start_array(size_t) override { return place_ == Place::kTensor && Enter(Place::kList); }

  bool number_unsigned(uint64_t number) override {
    if (place_ != Place::kList) return place_ == Place::kTensor;
    list_.push_back(static_cast<int64_t>(number));
    return std::in_range<int64_t>(number);
  }

  bool end_array() override {
    std::vector<int64_t> list = std::exchange(list_, {});
    if (field_ == "shape") {
      shape_ = std::move(list);
    } else if (field_ == "data_offsets") {
      offsets_ = std::move(list);
    }
    return Enter(Place::kTensor);
  }

  bool end_object() override {
    return (place_ != Place::kTensor || FinishTensor()) && Enter(Place::kHeader);
  }

  bool null() override { return place_ == Place::kHeader && name_ == kMetadataKey; }
  bool boolean(bool) override { return false; }
  bool number_integer(int64_t) override { return false; }
  bool number_float(double, const std::string&) override { return false; }
  bool binary(binary_t&) override { return false; }
  bool parse_error(size_t, const std::string&, const json::exception&) override { return false; }

 private:
  enum class Place : uint8_t { kOutside, kHeader, kMetadata, kTensor, kList };

  bool Enter(Place place) {
    place_ = place;
    return true;
  }

  bool Refuse(Status error) {
    error_ = std::move(error);
    return false;
  }

  bool FinishTensor() {
    const std::string name = std::exchange(dtype_, {});
    std::optional<std::vector<int64_t>> shape = std::exchange(shape_, {});
    const std::vector<int64_t> offsets = std::exchange(offsets_, {});
    if (name.empty() || !shape || offsets.size() != 2) {
      return Refuse(BadInput("tensor '{}' needs a dtype, a shape and two data_offsets", name_));
    }
    const auto* dtype = std::ranges::find(kDtypes, name, &Dtype::name);
    if (dtype == kDtypes.end()) {
      return Refuse(BadInput("tensor '{}': its dtype {:.20} is not supported", name_, name));
    }
    header_.entries.emplace_back(name_, dtype->type, *std::move(shape), offsets[0], offsets[1]);
    return true;
  }

  SafetensorsHeader header_;
  Status error_ = BadInput("its safetensors header is malformed");
  std::set<std::string> names_;
  Place place_ = Place::kOutside;
  std::string name_;   // The last key of the header,
  std::string field_;  // and of the object under that.
  std::vector<int64_t> list_;

  // Of the tensor that is being read.
  std::string dtype_;
  std::optional<std::vector<int64_t>> shape_;
  std::vector<int64_t> offsets_;
};

// The library throws on text that is not UTF-8.
Result<std::string> Dump(const json& value) try {
  return value.dump();
} catch (const json::type_error&) {
  return BadInput("{} is not UTF-8, which safetensors requires",
                  value.dump(-1, ' ', false, json::error_handler_t::replace));
}

}  // namespace

Result<SafetensorsHeader> ParseSafetensorsHeader(std::string_view text) {
  return HeaderReader().Read(text);
}

Result<std::string> FormatSafetensorsHeader(const SafetensorsHeader& header) {
  std::vector<std::string> members;
  if (!header.metadata.empty()) {
    INGOT_ASSIGN_OR_RETURN(const std::string metadata, Dump(header.metadata));
    members.push_back(std::format(R"("{}":{})", kMetadataKey, metadata));
  }
  std::set<std::string_view> names = {kMetadataKey};
  for (const auto& [name, type, shape, begin, end] : header.entries) {
    if (!names.insert(name).second) return BadInput("the name '{}' is taken", name);
    INGOT_ASSIGN_OR_RETURN(const std::string key, Dump(name));
    members.push_back(std::format(R"({}:{{"dtype":"{}","shape":[{}],"data_offsets":[{},{}]}})", key,
                                  std::ranges::find(kDtypes, type, &Dtype::type)->name,
                                  Join(shape, ","), begin, end));
  }
  std::string text = std::format("{{{}}}", Join(members, ","));
  text.append(-text.size() % sizeof(uint64_t), ' ');
  if (text.size() <= kMostSafetensorsHeaderBytes) return text;
  return BadInput("its header would take more than {} bytes", kMostSafetensorsHeaderBytes);
}

}  // namespace ingot
