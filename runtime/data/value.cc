#include "runtime/data/value.h"

#include <algorithm>
#include <array>
#include <concepts>
#include <cstring>
#include <limits>

#include "base/shapes/element_values.h"
#include "base/text/join.h"
#include "base/text/units.h"
#include "formats/tensors/tensor.h"

namespace ingot::data {
namespace {

// Holds every value of every element type.
using Exact = long double;
static_assert(std::numeric_limits<Exact>::digits >= 64);

template <typename To>
void Load(const Elements& from, To* to) {
  VisitElementType(from.type, [&]<typename From>(From element) {
    for (size_t i = 0; i < from.bytes.size() / sizeof(From); ++i) {
      std::memcpy(&element, &from.bytes[i * sizeof(From)], sizeof(From));
      if constexpr (std::integral<From> || std::floating_point<From>) {
        to[i] = static_cast<To>(element);
      } else {
        to[i] = static_cast<To>(static_cast<double>(element));
      }
    }
  });
}

Status Store(std::span<const Exact> numbers, ElementType type, std::byte* to) {
  return VisitElementType(type, [&]<typename To>(To element) {
    for (const Exact number : numbers) {
      if constexpr (std::integral<To>) {
        const To most = type == ElementType::kBool ? 1 : std::numeric_limits<To>::max();
        const bool in_range = number >= std::numeric_limits<To>::min() && number <= most;
        if (in_range) element = static_cast<To>(number);
        if (!in_range || element != number) {
          return BadInput("it holds {}, which is no {}", static_cast<double>(number), Name(type));
        }
      } else {
        element = static_cast<To>(static_cast<double>(number));
      }
      std::memcpy(to, &element, sizeof(To));
      to += sizeof(To);
    }
    return Status();
  });
}

Shape Squeezed(Sizes sizes) {
  Shape shape(sizes.begin(), sizes.end());
  std::erase(shape, 1);
  return shape;
}

bool Matches(Sizes sizes, Sizes wanted) {
  return std::ranges::equal(sizes, wanted, [](int64_t size, int64_t wanted_size) {
    return size == wanted_size || (wanted_size == kAnySize && size > 0);
  });
}

std::optional<Shape> FitCount(int64_t count, Sizes wanted) {
  Shape shape(wanted.begin(), wanted.end());
  const auto open = std::ranges::find(shape, kAnySize);
  if (open != shape.end()) *open = 1;
  const std::optional<int64_t> known = TensorBytes(ElementType::kU8, shape);
  if (open == shape.end()) return known == count ? std::optional(shape) : std::nullopt;
  if (known.value_or(0) == 0 || count == 0 || count % *known != 0) return std::nullopt;
  *open = count / *known;
  return shape;
}

}  // namespace

std::string Value::Describe() const {
  if (raw) return FormatCount(elements.count(), "byte");
  if (shape) return std::format("{:.200}", TypeText(elements.type, *shape));
  if (elements.bytes.empty()) return "an empty list";
  return std::format("a list of {} {}", elements.count(), Name(elements.type));
}

std::string InputText(ElementType type, Sizes shape) {
  const auto text = [](int64_t size) { return size == kAnySize ? "?" : std::to_string(size); };
  return std::format("{}[{}]", Name(type), Join(shape, ",", text));
}

std::optional<Shape> FitShape(const Value& value, Sizes wanted) {
  if (!value.shape) return FitCount(value.elements.count(), wanted);
  if (Matches(*value.shape, wanted)) return Shape(value.shape->begin(), value.shape->end());

  const Shape sizes = Squeezed(*value.shape);
  const Shape wanted_sizes = Squeezed(wanted);
  if (Matches(sizes, wanted_sizes)) {
    Shape shape(wanted.begin(), wanted.end());
    auto next = sizes.begin();
    for (int64_t& size : shape) size = size == 1 ? 1 : *next++;
    return shape;
  }
  const bool wants_flat = wanted_sizes.size() == 1 && wanted_sizes[0] != kAnySize;
  if (sizes.size() <= 1 || wants_flat) return FitCount(value.elements.count(), wanted);
  return std::nullopt;
}

Status Convert(const Elements& from, ElementType type, std::span<std::byte> to) {
  if (from.type == type && type != ElementType::kBool) {
    std::ranges::copy(from.bytes, to.begin());
    return {};
  }
  if (type == ElementType::kF32) {
    Load(from, reinterpret_cast<float*>(to.data()));
    return {};
  }
  std::array<Exact, 128> numbers;
  const int64_t width = ByteSize(from.type);
  for (int64_t done = 0; done < from.count(); done += numbers.size()) {
    const int64_t count = std::min<int64_t>(numbers.size(), from.count() - done);
    Load({from.type, from.bytes.subspan(done * width, count * width)}, numbers.data());
    INGOT_RETURN_IF_ERROR(Store(std::span(numbers).first(count), type, &to[done * ByteSize(type)]));
  }
  return {};
}

std::span<float> ConvertToFloats(const Elements& from, std::vector<float>& buffer) {
  buffer.resize(from.count());
  Load(from, buffer.data());
  return buffer;
}

}  // namespace ingot::data
