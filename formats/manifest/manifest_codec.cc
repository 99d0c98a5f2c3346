#include "formats/manifest/manifest_codec.h"

#include <variant>

#include "formats/protobuf/codec.h"

namespace ingot {
namespace {

using manifest::Step;

// MeshAxis belongs to base/, which knows nothing of stored forms.
struct StoredAxis {
  INGOT_FIELD(1, std::string, name);
  INGOT_FIELD(2, int64_t, size) = 0;
};

struct StoredKind {
  INGOT_FIELD(Step::kKindField, uint32_t, index) = 0;
};

// A step is one flat message: its kind, the fields that all kinds have, and those of its own kind.
template <typename Kind>
struct StoredStep {
  StoredKind kind;
  Step& step;
  Kind& action;

  auto Groups() { return std::tie(kind, step, action); }
};

template <size_t kIndex = 0>
Status DecodeStep(std::string_view bytes, StoredKind kind, Step& step) {
  if constexpr (kIndex == std::variant_size_v<Step::Action>) {
    return BadInput("its kind is unknown");
  } else {
    if (kind.index != kIndex) return DecodeStep<kIndex + 1>(bytes, kind, step);
    using Stored = StoredStep<std::variant_alternative_t<kIndex, Step::Action>>;
    Stored stored{kind, step, step.action.emplace<kIndex>()};
    return protobuf::Codec<Stored>::Decode(bytes, stored);
  }
}

}  // namespace

template <>
struct protobuf::Codec<MeshAxis> {
  static Result<std::string> Encode(const MeshAxis& axis) {
    return Codec<StoredAxis>::Encode({axis.name, axis.size});
  }

  static Status Decode(std::string_view bytes, MeshAxis& axis) {
    StoredAxis stored;
    INGOT_RETURN_IF_ERROR(Codec<StoredAxis>::Decode(bytes, stored));
    axis = {stored.name, stored.size};
    return {};
  }
};

template <>
struct protobuf::Codec<Step> {
  static Result<std::string> Encode(Step step) {
    const StoredKind kind{static_cast<uint32_t>(step.action.index())};
    const auto encode = [&]<typename Kind>(Kind& action) {
      return Codec<StoredStep<Kind>>::Encode({kind, step, action});
    };
    return std::visit(encode, step.action);
  }

  static Status Decode(std::string_view bytes, Step& step) {
    StoredKind kind;
    INGOT_RETURN_IF_ERROR(Codec<StoredKind>::Decode(bytes, kind));
    return DecodeStep(bytes, kind, step);
  }
};

Result<std::string> manifest::Encode(const Manifest& manifest) {
  return protobuf::Codec<Manifest>::Encode(manifest);
}

Result<manifest::Manifest> manifest::Decode(std::string_view bytes) {
  Manifest manifest;
  INGOT_RETURN_IF_ERROR(protobuf::Codec<Manifest>::Decode(bytes, manifest));
  return manifest;
}

}  // namespace ingot
