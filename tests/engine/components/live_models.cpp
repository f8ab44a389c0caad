#include "tests/engine/components/live_models.h"

#include <vector>

#include "engine/components/generate/expression.h"
#include "engine/components/sockets/line_splitter.h"
#include "engine/components/sockets/socket_address.h"

namespace millrace::components::test {
namespace {

using namespace generators;

/// A line's number, and its text unless it is too long.
using Lines = std::vector<std::pair<uint64_t, std::optional<std::string>>>;

bool is_within_bounds(const Generator& generator, const Value& value) {
  if (const auto* const range = std::get_if<Integer>(&generator)) {
    return value.as_int() >= range->low && value.as_int() <= range->high;
  }
  if (const auto* const range = std::get_if<Real>(&generator)) {
    return value.as_double() >= range->low && value.as_double() <= range->high;
  }
  return !value.is_string() || value.as_string().size() <= longest_text(generator);
}

Value draw_from(const Generator& generator, uint64_t number, std::string& scratch) {
  Draw draw{number, 0, Dice(1, number), scratch};
  return std::visit([&](const auto& one) { return one(draw); }, generator);
}

Lines split_whole(std::string_view input, size_t limit) {
  if (input.starts_with("\xEF\xBB\xBF")) input.remove_prefix(3);
  Lines lines;
  while (!input.empty()) {
    const size_t newline = input.find('\n');
    std::string line(input.substr(0, newline));
    input.remove_prefix(std::min(line.size() + 1, input.size()));
    if (newline != std::string_view::npos && line.ends_with('\r')) line.pop_back();
    lines.emplace_back(lines.size() + 1, line);
    if (line.size() > limit) lines.back().second.reset();
  }
  return lines;
}

Lines split_in_reads(std::string_view input, size_t limit, size_t read_bytes) {
  Lines lines;
  const auto note = [&](const LineSplitter::Piece& piece) {
    lines.emplace_back(piece.number, piece.text);
    if (piece.fault != LineSplitter::Fault::none) lines.back().second.reset();
  };
  LineSplitter splitter(limit);
  for (size_t at = 0; at < input.size(); at += read_bytes) {
    const std::string buffer(input.substr(at, read_bytes));  // Gone before the next read.
    splitter.feed(buffer);
    while (const auto piece = splitter.next()) note(*piece);
  }
  while (const auto piece = splitter.finish(true)) note(*piece);
  return lines;
}

}  // namespace

bool expression_is_sound(std::string_view text) {
  Generator generator;
  try {
    generator = parse_expression(text);
  } catch (const BadExpression& bad) {
    return !bad.remedy.empty();
  }
  std::string scratch;
  std::string other_scratch;
  for (const uint64_t number : {uint64_t{0}, uint64_t{7}, UINT64_MAX}) {
    const Value value = draw_from(generator, number, scratch);
    if (value != draw_from(generator, number, other_scratch)) return false;
    if (!is_within_bounds(generator, value)) return false;
  }
  return true;
}

bool splitter_matches_model(std::string_view input) {
  if (input.size() < 2) return true;
  const size_t limit = 1 + static_cast<uint8_t>(input[0]);
  const size_t read_bytes = 1 + static_cast<uint8_t>(input[1]);
  input.remove_prefix(2);
  return split_in_reads(input, limit, read_bytes) == split_whole(input, limit);
}

bool address_round_trips(std::string_view text) {
  const auto parsed = SocketAddress::parse(text);
  const auto* const address = std::get_if<SocketAddress>(&parsed);
  if (address == nullptr) return !std::get<SocketAddress::Error>(parsed).remedy.empty();
  const auto reparsed = SocketAddress::parse(address->to_string());
  const auto* const again = std::get_if<SocketAddress>(&reparsed);
  return again != nullptr && again->to_string() == address->to_string() &&
         again->port() == address->port() && again->is_multicast() == address->is_multicast();
}

}  // namespace millrace::components::test
