#include "engine/api/tuple.h"

#include <fmt/core.h>

#include <algorithm>
#include <stdexcept>

#include "topo/diagnostics.h"

namespace millrace {

std::optional<size_t> InputStream::position_of(std::string_view field) const {
  const auto found = std::ranges::find(fields, field);
  if (found == fields.end()) return std::nullopt;
  return found - fields.begin();
}

Value Tuple::operator[](std::string_view field) const {
  if (const auto position = stream_->position_of(field)) return (*this)[*position];
  throw std::out_of_range(fmt::format("tuples from {} have no field {}; {}",
                                      topo::in_quotes(stream_->component), topo::in_quotes(field),
                                      topo::suggest(field, stream_->fields)));
}

void Tuple::seek(size_t position) const {
  if (position < cursor_position_) {
    cursor_ = payload_.data();
    cursor_position_ = 0;
  }
  for (; cursor_position_ < position; ++cursor_position_) Codec::decode(cursor_);
}

void Tuple::throw_no_such_position(size_t position) const {
  throw std::out_of_range(fmt::format("tuples from {} have {} fields, so none is at position {}",
                                      topo::in_quotes(stream_->component), size(), position));
}

}  // namespace millrace
