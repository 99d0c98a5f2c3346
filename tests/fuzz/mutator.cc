#include "tests/fuzz/mutator.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <vector>

#include "tests/fuzz/wire.h"

namespace ingot::fuzz {
namespace {

constexpr std::string_view kDigits = "0123456789";

struct Place {
  Message* message;
  size_t position;
  // A hash of the tags that lead to the message. It stands in for the message's type.
  uint64_t path;

  Field& field() const { return (*message)[position]; }
};

void FindPlaces(Message& message, uint64_t path, std::vector<Place>& places) {
  for (size_t position = 0; position < message.size(); ++position) {
    places.push_back({&message, position, path});
    FindPlaces(message[position].fields, path * 1009 + message[position].tag, places);
  }
}

std::vector<Place> PlacesIn(Message& message) {
  std::vector<Place> places;
  FindPlaces(message, 0, places);
  return places;
}

// The start and length of the line around `position`, with its end.
std::pair<size_t, size_t> LineAround(std::string_view text, size_t position) {
  const size_t start = text.substr(0, position).rfind('\n') + 1;
  return {start, std::min(text.find('\n', position), text.size() - 1) + 1 - start};
}

}  // namespace

std::string Mutator::Mutate(std::string input) {
  if (input.empty()) return AnySeed();
  if (Below(16) != 0 && MutateField(input)) return input;
  Below(2) == 0 ? MutateText(input) : MutateBytes(input);
  return input;
}

bool Mutator::MutateField(std::string& input) {
  Message message = ParseMessage(input);
  const std::vector<Place> places = PlacesIn(message);
  if (places.empty()) return false;
  const Place place = places[Below(places.size())];
  Field& field = place.field();

  // Fields of the same type of message, from this input or another.
  Message donor = ParseMessage(Below(2) == 0 ? input : AnySeed());
  std::vector<Place> offers = PlacesIn(donor);
  const uint64_t choice = Below(8);
  std::erase_if(offers, [&](const Place& offer) {
    return offer.path != place.path || (choice != 0 && offer.field().tag != field.tag);
  });

  if (choice == 0 && !offers.empty()) {
    place.message->push_back(offers[Below(offers.size())].field());
  } else if (choice == 1) {
    place.message->erase(place.message->begin() + static_cast<ptrdiff_t>(place.position));
  } else if (field.is_number()) {
    field.number = NumberNear(static_cast<int64_t>(field.number));
  } else if (choice >= 4 && !offers.empty()) {
    field = offers[Below(offers.size())].field();
  } else if (!field.bytes.empty()) {
    MutateBytes(field.bytes);
  }
  input = Serialize(message);
  return true;
}

// Replaces an integer of 1, 2, 4 or 8 bytes.
void Mutator::MutateBytes(std::string& bytes) {
  const size_t width = std::min(size_t{1} << Below(4), bytes.size());
  char* place = &bytes[Below(bytes.size() / width) * width];
  int64_t number = 0;
  std::memcpy(&number, place, width);
  number = NumberNear(number);
  std::memcpy(place, &number, width);
}

void Mutator::MutateText(std::string& text) {
  const size_t position = Below(text.size());
  if (const size_t digits = text.find_first_of(kDigits, position);
      digits != std::string::npos && Below(3) != 0) {
    int64_t number = 0;
    const char* end = std::from_chars(&text[digits], text.data() + text.size(), number).ptr;
    text.replace(digits, end - &text[digits], std::to_string(NumberNear(number)));
    return;
  }
  const auto [start, length] = LineAround(text, position);
  const std::string& donor = AnySeed();
  const auto [donor_start, donor_length] = LineAround(donor, Below(donor.size()));
  text.replace(start, length * Below(2), donor, donor_start, donor_length * Below(2));
}

// Sizes and positions go wrong beside their right values, beside zero, and beside powers of two.
int64_t Mutator::NumberNear(int64_t number) {
  const uint64_t step = Below(5) - 2;
  const uint64_t power = uint64_t{1} << Below(64);
  const std::array<uint64_t, 8> centres = {
      0, 0, 4, Below(32), static_cast<uint64_t>(number), power, -power, uint64_t{1} << 63};
  return static_cast<int64_t>(centres[Below(centres.size())] + step);
}

}  // namespace ingot::fuzz
