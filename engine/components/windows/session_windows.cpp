// Each tuple covers [time, time + gap), and those of one key that overlap are one session.
#include <map>
#include <memory_resource>
#include <queue>

#include "engine/components/windows/key_table.h"
#include "engine/components/windows/window_set.h"

namespace millrace::components::windows {
namespace {

class SessionWindows final : public WindowSet {
 public:
  SessionWindows(int64_t gap, Summaries& summaries, OnFired on_fired)
      : gap_(gap), summaries_(summaries), on_fired_(std::move(on_fired)) {}

  bool add(std::string_view key, int64_t time, int64_t frontier) override {
    Id id = keys_.find(key);
    auto session = id == kNone ? sessions_.end() : session_at(id, time);
    if (session == sessions_.end()) {
      if (time + gap_ <= frontier || (id != kNone && time < keys_[id].fired_until)) return false;
      if (id == kNone) id = keys_.add(key);
      session = sessions_.emplace(Place{id, time}, Session{time, summaries_.create()}).first;
    }
    summaries_.add(session->second.summary);
    extend(session, time + gap_);
    keys_[id].recent = session;
    if (session->second.end < keys_[id].alarm) set_alarm(id, session->second.end);
    return true;
  }

  bool is_due(int64_t frontier) const override {
    return !alarms_.empty() && alarms_.top().first <= frontier;
  }

  // An alarm is not moved for each tuple that extends a session, but only once it has rung.
  void step() override {
    const auto [time, id] = alarms_.top();
    alarms_.pop();
    Key& key = keys_[id];
    if (time != key.alarm) return;
    auto session = sessions_.lower_bound({id, INT64_MIN});
    if (!belongs(session, id)) {
      key.alarm = kNoAlarm;
      return keys_.erase(id);
    }
    if (session->second.end == time) {
      on_fired_({keys_.key_of(id), session->first.second, time, session->second.summary});
      summaries_.destroy(session->second.summary);
      session = sessions_.erase(session);
      key.recent.reset();
      key.fired_until = time;
    }
    // With no session left, the key stays for as long as a tuple could overlap the last one.
    set_alarm(id, belongs(session, id) ? session->second.end : time + gap_);
  }

 private:
  static constexpr int64_t kNoAlarm = INT64_MAX;

  using Place = std::pair<Id, int64_t>;  // The key and the start.
  struct Session {
    int64_t end;
    Id summary;
  };
  using Sessions = std::pmr::map<Place, Session>;
  using Alarm = std::pair<int64_t, Id>;

  struct Key {
    std::optional<Sessions::iterator> recent;
    int64_t alarm = kNoAlarm;  // No later than the end of its first session.
    int64_t fired_until = INT64_MIN;
  };

  bool belongs(Sessions::iterator session, Id id) const {
    return session != sessions_.end() && session->first.first == id;
  }

  Sessions::iterator session_at(Id id, int64_t time) {
    const auto covers = [&](Sessions::iterator session) {
      return belongs(session, id) && session->first.second <= time && time < session->second.end;
    };
    if (keys_[id].recent && covers(*keys_[id].recent)) return *keys_[id].recent;
    const auto after = sessions_.upper_bound({id, time});
    const bool is_covered = after != sessions_.begin() && covers(std::prev(after));
    return is_covered ? std::prev(after) : sessions_.end();
  }

  // A session is at least a gap long, so one tuple reaches no further than into the next.
  void extend(Sessions::iterator session, int64_t end) {
    if (end <= session->second.end) return;
    session->second.end = end;
    const auto next = std::next(session);
    if (!belongs(next, session->first.first) || next->first.second >= end) return;
    session->second.end = next->second.end;
    summaries_.merge(session->second.summary, next->second.summary);
    summaries_.destroy(next->second.summary);
    sessions_.erase(next);
  }

  void set_alarm(Id id, int64_t time) {
    keys_[id].alarm = time;
    alarms_.emplace(time, id);
  }

  int64_t gap_;
  Summaries& summaries_;
  OnFired on_fired_;
  KeyTable<Key> keys_;
  std::pmr::unsynchronized_pool_resource nodes_;
  Sessions sessions_{&nodes_};
  std::priority_queue<Alarm, std::vector<Alarm>, std::greater<>> alarms_;
};

}  // namespace

std::unique_ptr<WindowSet> make_session_windows(int64_t gap, Summaries& summaries,
                                                OnFired on_fired) {
  return std::make_unique<SessionWindows>(gap, summaries, std::move(on_fired));
}

}  // namespace millrace::components::windows
