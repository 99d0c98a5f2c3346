#include "formats/tensors/npy_header.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <optional>

#include "base/text/join.h"
#include "formats/file_kind.h"

namespace ingot {
namespace {

constexpr size_t kDataAlignment = 64;
constexpr size_t kLengthOffset = kNpyMagic.size() + 2;  // After the two bytes of the version.

struct Dtype {
  std::string_view code;
  ElementType type;
};

constexpr auto kDtypes = std::to_array<Dtype>({
    {"f2", ElementType::kF16},
    {"f4", ElementType::kF32},
    {"f8", ElementType::kF64},
    {"V2", ElementType::kBF16},
    {"b1", ElementType::kBool},
    {"i1", ElementType::kI8},
    {"i2", ElementType::kI16},
    {"i4", ElementType::kI32},
    {"i8", ElementType::kI64},
    {"u1", ElementType::kU8},
    {"u2", ElementType::kU16},
    {"u4", ElementType::kU32},
    {"u8", ElementType::kU64},
});

// Reads the few Python literals that a header holds.
class LiteralReader {
 public:
  explicit LiteralReader(std::string_view text) : text_(text) {}

  bool Accept(std::string_view token) {
    SkipSpace();
    if (!text_.starts_with(token)) return false;
    text_.remove_prefix(token.size());
    return true;
  }

  std::optional<std::string_view> String() {
    for (const std::string_view quote : {"'", "\""}) {
      if (!Accept(quote)) continue;
      const size_t end = text_.find(quote);
      if (end == std::string_view::npos) return std::nullopt;
      const std::string_view string = text_.substr(0, end);
      text_.remove_prefix(end + 1);
      return string;
    }
    return std::nullopt;
  }

  std::optional<bool> Boolean() {
    if (Accept("True")) return true;
    if (Accept("False")) return false;
    return std::nullopt;
  }

  std::optional<std::vector<int64_t>> Tuple() {
    if (!Accept("(")) return std::nullopt;
    std::vector<int64_t> items;
    while (!Accept(")")) {
      const auto [end, error] =
          std::from_chars(text_.data(), text_.data() + text_.size(), items.emplace_back());
      if (error != std::errc()) return std::nullopt;
      text_.remove_prefix(end - text_.data());
      Accept("L");  // As Python 2 wrote sizes.
      Accept(",");
    }
    return items;
  }

 private:
  void SkipSpace() {
    text_.remove_prefix(std::min(text_.find_first_not_of(" \t\n"), text_.size()));
  }

  std::string_view text_;
};

// `descr` is a byte order and a code: "<f4".
Result<ElementType> ParseDtype(std::string_view descr) {
  const std::string_view code = descr.substr(descr.find_first_of("<>|=") == 0 ? 1 : 0);
  if (code.starts_with('O')) {
    return BadInput("it holds pickled Python objects; save an array of numbers instead");
  }
  const auto* dtype = std::ranges::find(kDtypes, code, &Dtype::code);
  if (dtype == kDtypes.end()) {
    return BadInput("its dtype {:.20} is not supported; use a float, integer or bool type", descr);
  }
  return dtype->type;
}

Result<NpyHeader> ParseDictionary(std::string_view text) {
  const Status malformed = BadInput("its .npy header is malformed");
  LiteralReader reader(text);
  std::optional<std::string_view> descr;
  std::optional<bool> column_major;
  std::optional<std::vector<int64_t>> shape;
  if (!reader.Accept("{")) return malformed;
  while (!reader.Accept("}")) {
    const std::optional<std::string_view> key = reader.String();
    if (!reader.Accept(":")) return malformed;
    if (key == "descr") {
      if (reader.Accept("[")) return BadInput("it holds a structured array; save one field of it");
      descr = reader.String();
    } else if (key == "fortran_order") {
      column_major = reader.Boolean();
    } else if (key == "shape") {
      shape = reader.Tuple();
    } else {
      return malformed;
    }
    reader.Accept(",");
  }
  if (!descr || !column_major || !shape) return malformed;
  INGOT_ASSIGN_OR_RETURN(const ElementType type, ParseDtype(*descr));
  return NpyHeader{type, *shape, descr->starts_with('>'), *column_major};
}

}  // namespace

Result<NpyHeader> ParseNpyHeader(std::string_view file) {
  const Status cut_off = BadInput("it is cut off inside its .npy header");
  if (!file.starts_with(kNpyMagic)) return BadInput("it is not a .npy file");
  if (file.size() < kLengthOffset + sizeof(uint32_t)) return cut_off;
  const int version = static_cast<uint8_t>(file[kNpyMagic.size()]);
  if (version < 1 || version > 3) return BadInput("its .npy version {} is unknown", version);

  const size_t length_bytes = version == 1 ? 2 : 4;
  size_t length = 0;
  std::memcpy(&length, file.data() + kLengthOffset, length_bytes);
  const size_t start = kLengthOffset + length_bytes;
  if (length > file.size() - start) return cut_off;
  INGOT_ASSIGN_OR_RETURN(NpyHeader header, ParseDictionary(file.substr(start, length)));
  header.data_offset = start + length;
  return header;
}

std::string FormatNpyHeader(ElementType type, std::span<const int64_t> shape) {
  std::string dictionary = std::format(
      "{{'descr': '{}{}', 'fortran_order': False, 'shape': ({}{}), }}",
      ByteSize(type) == 1 ? '|' : '<', std::ranges::find(kDtypes, type, &Dtype::type)->code,
      Join(shape, ", "), shape.size() == 1 ? "," : "");
  const size_t unpadded = kLengthOffset + sizeof(uint16_t) + dictionary.size() + 1;
  dictionary.append(-unpadded % kDataAlignment, ' ');
  dictionary += '\n';
  const std::string version_and_length = {1, 0, static_cast<char>(dictionary.size()),
                                          static_cast<char>(dictionary.size() >> 8)};
  return std::string(kNpyMagic) + version_and_length + dictionary;
}

}  // namespace ingot
