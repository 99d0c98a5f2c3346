#include "runtime/data/decoders/byte_string.h"

#include <algorithm>
#include <cctype>
#include <cmath>
#include <cstring>

#include "base/files/file.h"
#include "base/option.h"
#include "base/text/numbers.h"
#include "formats/tensorflow/example.h"

namespace ingot::data {
namespace {

// No number is written with more characters, whereas the pixels of a flat grey area may all be
// digits.
constexpr size_t kLongestNumber = 32;

std::optional<std::vector<double>> AsNumbers(std::string_view text) {
  auto numbers = ParseNumbers(text);
  if (numbers && text.size() > kLongestNumber * numbers->size()) return std::nullopt;
  return numbers;
}

Value ListOf(std::vector<double> numbers, ParsedBytes& memory) {
  memory.numbers = std::move(numbers);
  return {{ElementType::kF64, std::as_bytes(std::span(memory.numbers))}};
}

// Integers that are read as floats are far below the least normal number, or NaN if negative.
template <typename Float>
bool SeemsToBeIntegers(std::span<const std::byte> bytes) {
  bool has_other_than_zeros = false;
  for (size_t offset = 0; offset < bytes.size(); offset += sizeof(Float)) {
    Float number = 0;
    std::memcpy(&number, &bytes[offset], sizeof(number));
    if (std::isnormal(number)) return false;
    has_other_than_zeros |= number != 0;
  }
  return has_other_than_zeros;
}

Status InDoubt(std::string_view doubt, const Feature& feature) {
  return BadInput("{}; say what it holds with {}, which is text, u8, i32, f32, ...", doubt,
                  Option(std::format("stored-type {}=TYPE", feature.input)));
}

// Whether the length of the string is all that speaks for `interpretation`, while something else
// speaks against it.
Status CheckBeyondDoubt(const Elements& elements, const Interpretation& interpretation,
                        const Feature& feature) {
  const std::string_view text = AsText(elements.bytes);
  if (std::ranges::count(interpretation.shape, kAnySize) > 0 && feature.type != ElementType::kU8) {
    return InDoubt("it is a byte string, whose length cannot show its type where the sizes vary",
                   feature);
  }
  const auto is_printable = [](unsigned char c) {
    return std::isprint(c) != 0 || std::isspace(c) != 0;
  };
  const bool is_word = elements.count() == 1 && std::ranges::all_of(text, is_printable) &&
                       std::ranges::any_of(text, [](unsigned char c) { return std::isalnum(c); });
  if (is_word || AsNumbers(text)) {
    return InDoubt(std::format("it may be the text '{:.40}', or the bytes of {}", text,
                               InputText(interpretation.type, interpretation.shape)),
                   feature);
  }
  if ((interpretation.type == ElementType::kF32 && SeemsToBeIntegers<float>(elements.bytes)) ||
      (interpretation.type == ElementType::kF64 && SeemsToBeIntegers<double>(elements.bytes))) {
    return InDoubt(std::format("its bytes make no ordinary {}, and may be integers",
                               Name(interpretation.type)),
                   feature);
  }
  return {};
}

Result<Value> ReadAsTold(const Value& value, const Feature::Stored& stored, ParsedBytes& memory) {
  const std::span<const std::byte> bytes = value.elements.bytes;
  if (stored.is_text) {
    if (auto numbers = ParseNumbers(AsText(bytes))) return ListOf(*std::move(numbers), memory);
    return BadInput("the text '{:.40}' is not a number, or a list of them", AsText(bytes));
  }
  if (bytes.size() % ByteSize(*stored.type) == 0) return Value{{*stored.type, bytes}};
  return BadInput("it is {}, which make no whole number of {}", value.Describe(),
                  Name(*stored.type));
}

}  // namespace

Result<Value> ReadByteString(const Value& value, const Feature& feature,
                             std::span<const Interpretation> interpretations, ParsedBytes& memory) {
  if (!value.raw) return value;
  const std::span<const std::byte> bytes = value.elements.bytes;
  if (std::optional<SerializedTensor> tensor = ParseSerializedTensor(bytes)) {
    memory.shape = std::move(tensor->shape);
    return Value{.elements = {tensor->type, tensor->data}, .shape = memory.shape};
  }
  if (feature.stored.is_text || feature.stored.type)
    return ReadAsTold(value, feature.stored, memory);
  for (const Interpretation& interpretation : interpretations) {
    const Value typed{{interpretation.type, bytes}};
    if (bytes.size() % ByteSize(interpretation.type) != 0 || !FitShape(typed, interpretation.shape))
      continue;
    INGOT_RETURN_IF_ERROR(CheckBeyondDoubt(typed.elements, interpretation, feature));
    return typed;
  }
  if (auto numbers = AsNumbers(AsText(bytes))) return ListOf(*std::move(numbers), memory);
  return value;
}

}  // namespace ingot::data
