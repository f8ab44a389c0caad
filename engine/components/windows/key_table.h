#pragma once

#include <absl/container/flat_hash_set.h>
#include <absl/hash/hash.h>

#include <string>
#include <string_view>

#include "engine/components/windows/pool.h"

namespace millrace::components::windows {

/// A State for each key. Ids and references last until the key is erased.
template <typename State>
class KeyTable {
 public:
  KeyTable() : index_(0, Hash{this}, Equal{this}) {}
  KeyTable(const KeyTable&) = delete;
  KeyTable& operator=(const KeyTable&) = delete;
  ~KeyTable() = default;

  /// kNone if it is absent.
  Id find(std::string_view key) const {
    const auto found = index_.find(key);
    return found == index_.end() ? kNone : *found;
  }
  /// The key must be absent.
  Id add(std::string_view key) {
    const Id id = entries_.take();
    entries_[id].key = key;
    entries_[id].state = State{};
    index_.insert(id);
    return id;
  }
  Id find_or_add(std::string_view key) {
    const Id id = find(key);
    return id == kNone ? add(key) : id;
  }
  void erase(Id id) {
    index_.erase(id);
    entries_.give_back(id);
  }

  size_t size() const { return index_.size(); }
  State& operator[](Id id) const { return entries_[id].state; }
  std::string_view key_of(Id id) const { return entries_[id].key; }

 private:
  struct Entry {
    std::string key;
    State state;
  };
  // Abseil seeds it for each process, so it is unrelated to the hash that chose this task.
  struct Hash {
    using is_transparent = void;
    size_t operator()(std::string_view key) const { return absl::Hash<std::string_view>()(key); }
    size_t operator()(Id id) const { return (*this)(table->key_of(id)); }
    const KeyTable* table;
  };
  struct Equal {
    using is_transparent = void;
    bool operator()(Id id, std::string_view key) const { return table->key_of(id) == key; }
    bool operator()(Id left, Id right) const { return left == right; }
    const KeyTable* table;
  };

  Pool<Entry> entries_;
  absl::flat_hash_set<Id, Hash, Equal> index_;
};

}  // namespace millrace::components::windows
