#include "engine/components/packets/unpacker.h"

#include <fmt/core.h>

#include <algorithm>

namespace millrace::components::packets {

void Unpacker::start(Bytes datagram) {
  taken_ = skipped_ = 0;
  problem_.reset();
  header_values_.clear();
  header_ = datagram;
  is_done_ = !is_wanted(layout_.header, datagram) ||
             !append_fields(layout_.header, datagram, header_values_);
  if (is_done_) return;
  rest_ = datagram.subspan(layout_.header.size);
  count_ = layout_.repeats ? std::nullopt : std::optional<uint64_t>(1);
  if (!layout_.message_count) return;
  const WireField& field = layout_.header.fields[*layout_.message_count];
  count_ = field.number().read(&datagram[field.offset]);
  // MoldUDP64 ends a session so.
  if (count_ == field.number().max() && rest_.empty()) count_ = 0;
}

bool Unpacker::next(std::vector<Value>& values) {
  const size_t first = values.size();
  while (const std::optional<Bytes> message = take_message()) {
    if (!is_wanted(layout_.message, *message)) continue;
    values.insert(values.end(), header_values_.begin(), header_values_.end());
    if (number_message(values, first) && append_fields(layout_.message, *message, values)) {
      return true;
    }
    values.resize(first);
  }
  return false;
}

std::optional<Bytes> Unpacker::take_message() {
  if (is_done_ || (count_ ? taken_ == *count_ : rest_.empty())) return std::nullopt;
  ++taken_;
  if (!layout_.repeats) return rest_;
  const auto give_up = [&](std::string_view problem) {
    note(problem);
    is_done_ = true;
    return std::nullopt;
  };
  if (rest_.empty()) return give_up(fmt::format("it is missing, though {} are counted", *count_));
  uint64_t size = layout_.message.size;
  if (const std::optional<LengthPrefix>& prefix = layout_.length_prefix) {
    if (rest_.size() < prefix->number.size) return give_up("its length is cut off");
    size = prefix->number.read(rest_.data());
    rest_ = rest_.subspan(prefix->number.size);
    const size_t own = prefix->is_inclusive ? prefix->number.size : 0;
    if (size < own) return give_up(fmt::format("its length, {}, is less than its prefix", size));
    size -= own;
  }
  if (size > rest_.size()) {
    return give_up(fmt::format("it takes {} bytes, but only {} are left", size, rest_.size()));
  }
  return std::exchange(rest_, rest_.subspan(size)).first(size);
}

// Constants come first, since a message of another type may well be shorter.
bool Unpacker::is_wanted(const WireRecord& record, Bytes bytes) {
  const bool is_other = std::ranges::any_of(record.fields, [&](const WireField& field) {
    if (!field.constant) return false;
    return bytes.empty() || (field.end() <= bytes.size() && !field.holds_constant(bytes));
  });
  if (is_other) {
    ++skipped_;
    return false;
  }
  return bytes.size() >= record.size ||
         note(fmt::format("it has {} bytes, and the layout needs {}", bytes.size(), record.size));
}

bool Unpacker::append_fields(const WireRecord& record, Bytes bytes, std::vector<Value>& values) {
  for (const WireField& field : record.fields) {
    if (!field.is_visible()) continue;
    if (const Problem problem = field.read(bytes, values.emplace_back())) return note(*problem);
  }
  return true;
}

bool Unpacker::number_message(std::vector<Value>& values, size_t first) {
  if (!layout_.sequence) return true;
  const auto before = std::span(layout_.header.fields).first(*layout_.sequence);
  const WireField& field = layout_.header.fields[*layout_.sequence];
  const uint64_t number =
      (field.number().read(&header_[field.offset]) + taken_ - 1) & field.number().max();
  if (number > INT64_MAX) return note("its number is past 2^63 - 1, where a tuple's integers end");
  values[first + std::ranges::count_if(before, &WireField::is_visible)] = number;
  return true;
}

bool Unpacker::note(std::string_view problem) {
  if (problem_) return false;
  problem_ = taken_ == 0 ? fmt::format("the header: {}", problem)
                         : fmt::format("message {}: {}", taken_, problem);
  return false;
}

}  // namespace millrace::components::packets
