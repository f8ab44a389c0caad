#include "engine/runtime/state/coordinator.h"

#include <fmt/core.h>

#include "alloc/log.h"
#include "engine/runtime/state/adoption.h"
#include "engine/runtime/state/participant.h"

namespace millrace::runtime {
namespace {

using Kind = Letter::Kind;

constexpr Duration kReminderInterval = std::chrono::minutes(1);

std::string payload_of(Values values) {
  std::string payload;
  append_payload(values, payload);
  return payload;
}

std::vector<Value> fields_of(const std::string& letter, size_t count) {
  if (validate_payload(as_bytes(letter)) != count) throw ProtocolError("a malformed letter");
  std::vector<Value> values;
  decode_payload(as_bytes(letter), values);
  return values;
}

}  // namespace

Coordinator::Coordinator(const NodeSite& site, Board& board, Conference& conference)
    : site_(site),
      board_(board),
      conference_(conference),
      store_(*site.store),
      published_(site.start.stored.value_or(Manifest{})) {
  for (const ExecutorSpec& executor : site.wiring.executors) {
    if (executor.node == site.node && executor.is_checkpointed) ++participants_;
  }
  for (uint32_t index = 0; index < site.graph.components.size(); ++index) {
    const topo::Component& component = site.graph.components[index];
    blank_[component.name] = {traits_of(site.graph, index), component.tasks.count};
  }
  counts_.epoch = published_.epoch + 1;
  // No node writes before all are ready, so those that share the directory may all do this.
  store_.remove_tables_other_than(files_committed_ = file_names(published_.components));
  // What is left are the files of dropped components, which go with the first commit.
  for (const std::string& name : file_names(site.start.adopted)) files_committed_.erase(name);
  rewind_channels();
}

void Coordinator::rewind_channels() const {
  std::map<uint32_t, channel::Rewind> rewinds;
  for (const ExecutorSpec& executor : site_.wiring.executors) {
    if (executor.node != site_.node || !site_.channels.contains(executor.component)) continue;
    const TaskState* const stored = stored_state(site_, executor, executor.tasks.first);
    std::optional<std::string> note;
    if (stored != nullptr && !stored->note.empty()) note = stored->note;
    channel::Rewind& rewind = rewinds[executor.component];
    if (executor.kind == ExecutorKind::channel_writer) {
      rewind.writer = std::move(note);
    } else {
      rewind.readers.push_back(std::move(note));
    }
  }
  for (const auto& [component, rewind] : rewinds) site_.channels.at(component)->rewind(rewind);
}

void Coordinator::step(Instant now) {
  counts_.bytes = conference_.news().state_bytes;
  for (ComponentStates& snapshot : conference_.take_snapshots()) {
    merge(std::move(snapshot), part_);
    ++snapshots_in_part_;
  }
  if (!is_first()) follow_first_node();
  if (is_first() && now >= next_deadline()) order(now);
  if (now >= next_reminder_) remind(now);
  // Not before its order, which comes behind the last commit, though a barrier may overtake both.
  if (handed_in_ < ordered_ && snapshots_in_part_ == participants_) hand_in_part();
  if (is_first() && committed_ < handed_in_ &&
      conference_.heard(Kind::part).size() == conference_.peer_count()) {
    publish(now);
  }
}

Instant Coordinator::next_deadline() const {
  if (!is_first() || committed_ < ordered_ || is_last_) return kNever;
  const bool have_all_ended =
      has_ended_ && conference_.heard(Kind::ended).size() == conference_.peer_count();
  return ordered_ == 0 || have_all_ended ? Instant() : ordered_at_ + site_.graph.state->interval;
}

void Coordinator::order(Instant now) {
  is_last_ = has_ended_ && conference_.heard(Kind::ended).size() == conference_.peer_count();
  ordered_at_ = now;
  next_reminder_ = now + kReminderInterval;
  board_.order_checkpoint(++ordered_);
  conference_.tell_all(Kind::checkpoint, payload_of({ordered_}));
}

void Coordinator::remind(Instant now) {
  next_reminder_ = now + kReminderInterval;
  logging::warn(topo::describe(
      site_.graph.state->where,
      fmt::format("a checkpoint has been under way for {:.0f} s", seconds_of(now - ordered_at_)),
      "it waits behind the tuples that came before it, so look for a stalled bolt or a lost node"));
}

void Coordinator::follow_first_node() {
  for (const auto& [node, letter] : conference_.take(Kind::commit)) {
    const std::vector<Value> fields = fields_of(letter, 4);
    if (node != 0 || std::cmp_not_equal(fields[0].as_int(), handed_in_)) {
      throw ProtocolError("a commit of a checkpoint that this node has no part in");
    }
    commit(
        {handed_in_, fields[1].as_bool(), fields[2].as_bool(), std::string(fields[3].as_string())});
  }
  for (const auto& [node, letter] : conference_.take(Kind::checkpoint)) {
    if (node != 0 || std::cmp_not_equal(fields_of(letter, 1)[0].as_int(), committed_ + 1)) {
      throw ProtocolError("a checkpoint out of turn");
    }
    board_.order_checkpoint(++ordered_);
  }
}

void Coordinator::hand_in_part() {
  handed_in_ = ordered_;
  snapshots_in_part_ = 0;
  files_handed_in_ = file_names(part_);
  if (is_first()) return;
  const std::string letter = encode(Manifest{.components = std::exchange(part_, {})});
  store_.require_fit(letter);
  conference_.tell(0, Kind::part, letter);
}

void Coordinator::publish(Instant now) {
  Manifest next{.serial = published_.serial,
                .epoch = counts_.epoch,
                .notes = site_.start.new_notes,
                .components = blank_};
  merge(std::exchange(part_, {}), next.components);
  for (const auto& [node, letter] : conference_.take(Kind::part)) {
    merge(decode_manifest(letter).components, next.components);
  }
  Decree decree{.id = ordered_, .is_last = is_last_};
  if (next != published_) {
    ++next.serial;
    store_.publish(StateStore::kManifest, next, site_.node);
    published_ = std::move(next);
    decree.shows_progress = ordered_ > 1;
    const Manifest outline = outline_of(published_);
    if (ordered_ == 1 || outline.components != outline_sent_) decree.outline = encode(outline);
    outline_sent_ = outline.components;
  }
  next_reminder_ = kNever;
  counts_.longest = std::max(counts_.longest, now - ordered_at_);
  conference_.tell_all(
      Kind::commit, payload_of({decree.id, decree.is_last, decree.shows_progress, decree.outline}));
  commit(decree);
}

void Coordinator::commit(const Decree& decree) {
  committed_ = decree.id;
  has_committed_last_ = decree.is_last;
  board_.commit_checkpoint(decree.id);
  ++counts_.committed;
  if (decree.shows_progress) ++counts_.with_progress;
  if (!is_first() && !decree.outline.empty()) {
    store_.publish(StateStore::kOutline, decode_manifest(decree.outline), site_.node);
  }
  for (const std::string& name : files_committed_) {
    if (!files_handed_in_.contains(name)) store_.remove(name);
  }
  files_committed_ = files_handed_in_;
}

void Coordinator::note_end() {
  if (!std::exchange(has_ended_, true)) conference_.tell_all(Kind::ended);
}

bool Coordinator::is_concluded() const {
  return has_committed_last_ && conference_.news().commits == committed_ * participants_;
}

void Coordinator::close(bool has_finished) {
  if (!is_first()) return;
  ++published_.serial;
  published_.closure = has_finished ? Manifest::Closure::finished : Manifest::Closure::stopped;
  store_.publish(StateStore::kManifest, published_, site_.node);
}

}  // namespace millrace::runtime
