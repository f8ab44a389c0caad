#include "engine/components/windows/schema.h"

#include <stdexcept>

#include "engine/api/basics.h"

namespace millrace::components::windows {

Fields fields_of_every(std::span<const StreamSpec> inputs) {
  Fields common = fields_of_any(inputs);
  for (const StreamSpec& input : inputs) {
    std::erase_if(common, [&](const std::string& field) { return !has(input.fields, field); });
  }
  return common;
}

Fields list_or_none(const Options& options, std::string_view name) {
  return options.has(name) ? options.list(name) : Fields{};
}

Schema::Schema(std::span<const InputStream> inputs) : fields_(fields_of_any(inputs)) {
  for (const InputStream& input : inputs) {
    places_.push_back(input.fields == fields_ ? Positions{} : positions_of(input.fields));
  }
}

size_t Schema::position_of(std::string_view field) const {
  const auto found = std::ranges::find(fields_, field);
  if (found == fields_.end()) throw std::out_of_range("no input has the field " + in_quotes(field));
  return found - fields_.begin();
}

Positions Schema::positions_of(const Fields& fields) const {
  Positions positions;
  for (const std::string& field : fields) positions.push_back(position_of(field));
  return positions;
}

Values Schema::read(const Tuple& input) {
  const Positions& places = places_[input.stream().index];
  if (places.size() != input.size()) {
    decode_payload(input.payload(), values_);
  } else {
    values_.assign(fields_.size(), nullptr);
    for (size_t i = 0; i < places.size(); ++i) values_[places[i]] = input[i];
  }
  return values_;
}

void append_key_of(Values fields, const Positions& positions, std::string& to) {
  for (const size_t position : positions) append_key(fields[position], to);
}

void append_values(std::string_view payload, std::vector<Value>& to) {
  const Bytes bytes = as_bytes(payload);
  for (const std::byte* at = bytes.data(); at != bytes.data() + bytes.size();) {
    to.push_back(Codec::decode(at));
  }
}

}  // namespace millrace::components::windows
