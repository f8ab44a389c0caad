#include "engine/cluster/ledger.h"

#include <fmt/format.h>

#include <thread>
#include <utility>

#include "engine/api/error.h"
#include "engine/cluster/bundle.h"

namespace millrace::cluster {
namespace {

// The head is a version, and then the manifest itself or the name of its parts.
constexpr std::string_view kWhole = "1 whole ";
constexpr std::string_view kInParts = "1 parts ";

std::optional<std::string> manifest_in(const Answer& answer, const std::string& prefix) {
  const Entry* const head = answer.find(prefix + "head");
  if (head == nullptr) return std::nullopt;
  if (head->value.starts_with(kWhole)) return head->value.substr(kWhole.size());
  if (!head->value.starts_with(kInParts))
    throw std::runtime_error("etcd has a checkpoint of a later release");
  const std::string parts = prefix + head->value.substr(kInParts.size());
  std::string manifest;
  for (const Entry& entry : answer.entries) {
    if (entry.key.starts_with(parts)) manifest += entry.value;
  }
  return manifest;
}

}  // namespace

std::string checkpoint_prefix(const std::string& topology, const std::string& state_dir) {
  return fmt::format("{}{}/{}/", kCheckpointKeys, topology, digest_of(state_dir).substr(0, 16));
}

std::optional<std::string> read_manifest(Etcd& etcd, const std::string& prefix) {
  return manifest_in(etcd.commit(Transaction().get_under(prefix)), prefix);
}

EtcdLedger::EtcdLedger(Etcd& etcd, const Record& record, std::function<void()> on_wait)
    : etcd_(etcd),
      name_(record.name),
      fence_(record.fence()),
      prefix_(checkpoint_prefix(record.name, record.setup.shape.state_dir)),
      on_wait_(std::move(on_wait)) {}

template <typename Step>
auto EtcdLedger::patiently(Step step) {
  for (Instant remind_at{};; std::this_thread::sleep_for(std::chrono::milliseconds(50))) {
    try {
      return step();
    } catch (const EtcdError& error) {
      on_wait_();
      if (Clock::now() < remind_at) continue;
      remind_at = Clock::now() + std::chrono::minutes(1);
      logging::warn(fmt::format("checkpoints wait: {}", error.what()));
    }
  }
}

void EtcdLedger::give_way() const {
  throw FatalError({name_}, "this worker has been replaced, so it commits nothing more", {});
}

std::optional<std::string> EtcdLedger::read() {
  return patiently([&] { return read_manifest(etcd_, prefix_); });
}

void EtcdLedger::require_current() {
  if (patiently([&] { return etcd_.get(kFenceKeys + name_); }) != fence_) give_way();
}

// Every write changes the owner's key and depends on it, so none that was given up on, or sent by a
// process that has died, can land after a later one.
std::optional<std::string> EtcdLedger::take_over(bool discards) {
  const std::string owner_key = prefix_ + "owner";
  while (true) {
    const Answer found = patiently([&] { return etcd_.commit(Transaction().get_under(prefix_)); });
    const Entry* const owner = found.find(owner_key);
    Transaction claim;
    claim.if_value(kFenceKeys + name_, fence_)
        .if_revision(owner_key, owner == nullptr ? 0 : owner->revision);
    claim.put(owner_key, fmt::format("{}/{}", token_, ++writes_));
    if (discards) claim.erase(prefix_ + "head");
    if (patiently([&] { return etcd_.commit(claim); }).has_succeeded)
      return discards ? std::nullopt : manifest_in(found, prefix_);
    require_current();
  }
}

void EtcdLedger::write(Transaction steps) {
  const std::string owner_key = prefix_ + "owner";
  steps.if_value(kFenceKeys + name_, fence_)
      .if_value(owner_key, fmt::format("{}/{}", token_, writes_));
  const std::string next = fmt::format("{}/{}", token_, ++writes_);
  steps.put(owner_key, next).or_else_get(owner_key);
  const Answer answer = patiently([&] { return etcd_.commit(steps); });
  // An earlier try may have succeeded, and only its answer been lost.
  if (!answer.has_succeeded && (answer.entries.empty() || answer.entries[0].value != next))
    give_way();
}

void EtcdLedger::publish(std::string_view manifest) {
  const std::string all = prefix_ + "parts/";
  if (manifest.size() <= Etcd::kMaxValueBytes)
    return write(
        Transaction().put(prefix_ + "head", std::string(kWhole).append(manifest)).erase_under(all));
  const std::string name = fmt::format("parts/{}-{}/", token_, writes_);
  for (size_t at = 0; at < manifest.size(); at += Etcd::kMaxValueBytes)
    write(Transaction().put(fmt::format("{}{}{:09}", prefix_, name, at),
                            std::string(manifest.substr(at, Etcd::kMaxValueBytes))));
  write(Transaction()
            .put(prefix_ + "head", std::string(kInParts) + name)
            .erase_between(all, prefix_ + name)
            .erase_between(Transaction::end_of(prefix_ + name), Transaction::end_of(all)));
}

}  // namespace millrace::cluster
