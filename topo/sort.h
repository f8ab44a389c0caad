#pragma once

#include <functional>
#include <map>
#include <type_traits>
#include <vector>

namespace millrace::topo {

/// Items with equal keys keep their order. libstdc++ 12's stable_sort calls a deprecated function,
/// which Clang 19 refuses under -Werror.
template <typename Item, typename Key>
void sort_stably(std::vector<Item>& items, Key key_of) {
  std::multimap<std::decay_t<std::invoke_result_t<Key, Item&>>, Item> sorted;
  for (Item& item : items) {
    const auto key = std::invoke(key_of, item);
    sorted.emplace(key, std::move(item));
  }
  items.clear();
  for (auto& entry : sorted) items.push_back(std::move(entry.second));
}

}  // namespace millrace::topo
