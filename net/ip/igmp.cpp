#include "net/ip/igmp.h"

#include <endian.h>

#include <algorithm>

#include "alloc/key.h"

namespace millrace::net {
namespace {

using namespace std::chrono_literals;

constexpr uint32_t kAllRoutersGroup = 0xe0000002;
constexpr uint32_t kVersion3RoutersGroup = 0xe0000016;

enum class Type : uint8_t {
  query = 0x11,
  version_1_report = 0x12,
  version_2_report = 0x16,
  version_2_leave = 0x17,
  version_3_report = 0x22,
};

/// One more than the standard's default, so that a change survives two losses.
constexpr unsigned kReportsOfAChange = 3;
constexpr Duration kReportInterval = 1s;
/// Two of the default query intervals, and the time to answer.
constexpr Duration kOldQuerierTimeout = 260s;
constexpr Duration kVersion1AnswerTime = 10s;
constexpr size_t kVersion3QueryBytes = 12;
/// Longer lists are split, so that a report suits any MTU.
constexpr size_t kSourcesPerReport = 64;

// These hold big-endian numbers, as the wire does.
struct Header {
  Type type{};
  uint8_t answer_time_code = 0;
  uint16_t checksum = 0;
  uint32_t group = 0;  // In a version 3 report, the number of records.
};

struct Report {
  Header header;
  uint8_t record = 0;
  uint8_t auxiliary_words = 0;
  uint16_t source_count = 0;
  uint32_t group = 0;
  std::array<uint32_t, kSourcesPerReport> sources{};
};

/// The code counts tenths of a second. From 128, version 3 reads it as a floating-point number.
Duration answer_time(uint8_t code, bool is_version_3) {
  const bool is_float = is_version_3 && code >= 128;
  return 100ms * (is_float ? ((code & 0x0fU) | 0x10U) << ((code >> 4U & 7U) + 3) : code);
}

}  // namespace

Igmp::Igmp(const Station& station, Wire& wire)
    : station_(station), wire_(wire), draws_(uint64_t{station.ipv4} << 32U) {}

void Igmp::join(uint32_t group, uint32_t source, Instant now) {
  if (group == kAllHostsGroup) return;
  Group& state = groups_[group];
  if (source == 0) {
    if (++state.open_joins > 1) return;
    state.has_changed_mode = true;
  } else {
    const bool is_covered = state.open_joins > 0 || std::ranges::count(state.sources, source) > 0;
    state.sources.insert(std::ranges::upper_bound(state.sources, source), source);
    std::erase(state.blocked, source);
    if (is_covered) return;
  }
  begin_reports(group, state, now);
}

void Igmp::leave(uint32_t group, uint32_t source, Instant now) {
  if (group == kAllHostsGroup) return;
  Group& state = groups_.at(group);
  if (source == 0) {
    if (--state.open_joins > 0) return;
    state.has_changed_mode = true;
  } else {
    state.sources.erase(std::ranges::find(state.sources, source));
    if (state.open_joins > 0 || std::ranges::count(state.sources, source) > 0) return;
    state.blocked.push_back(source);
  }
  begin_reports(group, state, now);
}

bool Igmp::is_member(uint32_t group) const {
  const auto found = groups_.find(group);
  return found != groups_.end() && found->second.is_joined();
}

std::vector<uint32_t> Igmp::groups() const {
  std::vector<uint32_t> joined = {kAllHostsGroup};
  for (const auto& [address, group] : groups_) {
    if (group.is_joined()) joined.push_back(address);
  }
  return joined;
}

void Igmp::on_link_up() {
  for (auto& [address, group] : groups_) {
    group.has_changed_mode = group.has_changed_mode || group.open_joins > 0;
    group.reports_left = kReportsOfAChange;
    group.report_at = deadline_ = {};
  }
}

// A query about some sources gets the group's whole state, which tells a router no less. Others'
// reports suppress none of ours, because a snooping switch needs to hear from each of its ports.
bool Igmp::on_message(Bytes message, Instant now) {
  if (message.size() < sizeof(Header)) return false;
  const auto header = load<Header>(message.data());
  if (header.type != Type::query) return true;
  const bool is_version_3 = message.size() >= kVersion3QueryBytes;
  if (!is_version_3 && message.size() != sizeof(Header)) return false;

  Duration within = answer_time(header.answer_time_code, is_version_3);
  uint32_t asked = be32toh(header.group);
  if (!is_version_3 && header.answer_time_code == 0) {
    version_1_until_ = now + kOldQuerierTimeout;
    within = kVersion1AnswerTime;
    asked = 0;
  } else if (!is_version_3) {
    version_2_until_ = now + kOldQuerierTimeout;
  }
  for (auto& [address, group] : groups_) {
    if (asked != 0 && asked != address) continue;
    // Half the time allowed leaves the rest for a busy core.
    group.answer_at = std::min(group.answer_at, random_time(now, within / 2));
    deadline_ = std::min(deadline_, group.answer_at);
  }
  return true;
}

void Igmp::run_timers(Instant now) {
  if (now < deadline_) return;
  deadline_ = kNever;
  for (auto& [address, group] : groups_) {
    if (now >= group.report_at) report_change(address, group, now);
    if (now >= group.answer_at) {
      group.answer_at = kNever;
      if (group.is_joined()) answer(address, group, now);
    }
    deadline_ = std::min({deadline_, group.report_at, group.answer_at});
  }
  std::erase_if(groups_, [](const auto& each) {
    return !each.second.is_joined() && each.second.reports_left == 0;
  });
}

unsigned Igmp::version(Instant now) const {
  if (now < version_1_until_) return 1;
  return now < version_2_until_ ? 2 : 3;
}

Instant Igmp::random_time(Instant now, Duration within) {
  const auto choices = static_cast<uint64_t>(within.count()) + 1;
  return now + Duration(static_cast<int64_t>(scramble(++draws_) % choices));
}

void Igmp::begin_reports(uint32_t address, Group& group, Instant now) {
  group.reports_left = kReportsOfAChange;
  report_change(address, group, now);
  deadline_ = std::min(deadline_, group.report_at);
}

void Igmp::report_change(uint32_t address, Group& group, Instant now) {
  if (version(now) < 3) {
    send_old_report(address, group, now);
  } else if (group.open_joins > 0) {
    send_record(Record::to_ex, address, {});
  } else if (group.has_changed_mode) {
    send_record(Record::to_in, address, group.sources);
  } else {
    if (!group.sources.empty()) send_record(Record::allow, address, group.sources);
    if (!group.blocked.empty()) send_record(Record::block, address, group.blocked);
  }
  if (--group.reports_left > 0) {
    group.report_at = random_time(now, kReportInterval);
    return;
  }
  group.report_at = kNever;
  group.has_changed_mode = false;
  group.blocked.clear();
}

void Igmp::answer(uint32_t address, const Group& group, Instant now) {
  if (version(now) < 3) return send_old_report(address, group, now);
  if (group.open_joins > 0) return send_record(Record::is_ex, address, {});
  send_record(Record::is_in, address, group.sources);
}

void Igmp::send_old_report(uint32_t address, const Group& group, Instant now) {
  const bool is_version_1 = version(now) == 1;
  Header header{.type = Type::version_2_leave, .group = htobe32(address)};
  if (group.is_joined()) {
    header.type = is_version_1 ? Type::version_1_report : Type::version_2_report;
  } else if (is_version_1) {
    return;  // It has no way to leave.
  }
  send(group.is_joined() ? address : kAllRoutersGroup, std::as_bytes(std::span(&header, 1)));
}

void Igmp::send_record(Record record, uint32_t group, std::span<const uint32_t> sources) {
  do {
    Report report{.header = {.type = Type::version_3_report, .group = htobe32(1)},
                  .record = static_cast<uint8_t>(record),
                  .group = htobe32(group)};
    uint16_t count = 0;
    for (; !sources.empty() && count < kSourcesPerReport; sources = sources.subspan(1)) {
      const bool is_repeated = sources.size() > 1 && sources[0] == sources[1];
      if (!is_repeated) report.sources[count++] = htobe32(sources[0]);
    }
    report.source_count = htobe16(count);
    const size_t bytes = offsetof(Report, sources) + count * sizeof(uint32_t);
    send(kVersion3RoutersGroup, std::as_bytes(std::span(&report, 1)).first(bytes));
  } while (!sources.empty());
}

void Igmp::send(uint32_t to, Bytes message) {
  constexpr size_t kIpBytes = ipv4_header_bytes(IpProtocol::igmp);
  std::array<std::byte, kEthernetHeaderBytes + kVlanTagBytes + kIpBytes + sizeof(Report)> buffer{};
  const size_t bytes = station_.ethernet_header_bytes() + kIpBytes + message.size();
  const MutableBytes ip = write_ethernet_header(MutableBytes(buffer).first(bytes), station_,
                                                mac_of_group(to), EtherType::ipv4);
  const MutableBytes body = write_ipv4_header(ip, station_.ipv4, to, IpProtocol::igmp);
  std::ranges::copy(message, body.begin());
  store(&body[offsetof(Header, checksum)], internet_checksum(body));
  wire_.send(Bytes(buffer).first(std::max(bytes, kMinPacketBytes)));
}

}  // namespace millrace::net
