// How each kind of field is packed. Include serializers.h to use it; docs/plugins.md has the bytes.
#pragma once

#include <array>
#include <charconv>
#include <chrono>
#include <cmath>
#include <limits>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <utility>
#include <vector>

#include "engine/api/serializers_bytes.h"

namespace millrace::packing {

template <typename... T>
struct TypeList {};

/// Each specialisation has:
///   Parts            the types that it contains
///   layout()         text that changes whenever its bytes change their meaning
///   pack, unpack     its compact form
///   spell, restore   the fallback's form
/// `unpack` and `restore` overwrite an object that may hold its members' defaults.
template <typename T>
struct Form {};

template <typename T, typename... Choices>
concept OneOf = (std::same_as<T, Choices> || ...);

template <typename T>
concept Integer = std::integral<T> && !std::is_const_v<T> && !std::same_as<T, bool> &&
                  sizeof(T) <= sizeof(uint64_t);

/// The items of a list, set or map, which must be of the kind `wanted`. Lists pass for sets.
inline Items items_of(const Value& value, Type wanted, std::optional<size_t> count = {}) {
  if (!value.is_container() || (value.type() == Type::map) != (wanted == Type::map)) {
    throw TypeError("a value of type " + std::string(name_of(value.type())) + " was read as a " +
                    std::string(name_of(wanted)));
  }
  if (count && value.items().size() != *count) {
    throw TypeError("a list has " + std::to_string(value.items().size()) + " items, not " +
                    std::to_string(*count));
  }
  return value.items();
}

template <typename T>
struct NumberForm {
  using Parts = TypeList<>;
  static void pack(T number, Packer& out) { out.write_bytes(std::as_bytes(std::span(&number, 1))); }
  static void unpack(Unpacker& in, T& number) { number = load<T>(in.read_bytes(sizeof(T)).data()); }
};

template <Integer T>
struct Form<T> : NumberForm<T> {
  // Without the character types, which are no numbers to the standard library.
  using Plain =
      std::conditional_t<std::is_signed_v<T>, std::make_signed_t<T>, std::make_unsigned_t<T>>;

  static std::string layout() {
    return std::string(1, std::is_signed_v<T> ? 'i' : 'u') + std::to_string(8 * sizeof(T));
  }
  // A Value holds 63 bits, so larger numbers are spelt in digits.
  static void spell(Plain number, ValuePacker& out) {
    std::in_range<int64_t>(number) ? out.write(number) : out.write(std::to_string(number));
  }
  static void restore(const Value& value, Allowance& /*allowance*/, T& number) {
    if (OneOf<Plain, unsigned long, unsigned long long> && value.is_string()) {
      const std::string_view digits = value.as_string();
      Plain parsed = 0;
      const auto [end, error] =
          std::from_chars(digits.data(), digits.data() + digits.size(), parsed);
      if (error != std::errc() || end != digits.data() + digits.size()) {
        throw TypeError("a string was read as an integer");
      }
      number = static_cast<T>(parsed);
    } else if (std::in_range<Plain>(value.as_int())) {
      number = static_cast<T>(value.as_int());
    } else {
      throw TypeError(std::to_string(value.as_int()) + " does not fit in " + layout());
    }
  }
};

template <OneOf<float, double> T>
struct Form<T> : NumberForm<T> {
  static std::string layout() { return sizeof(T) == 4 ? "f32" : "f64"; }
  // One zero and one NaN, so that equal objects are one key.
  static void pack(T real, Packer& out) {
    NumberForm<T>::pack(std::isnan(real) ? std::numeric_limits<T>::quiet_NaN() : real + T{0}, out);
  }
  static void spell(T real, ValuePacker& out) { out.write(real); }
  static void restore(const Value& value, Allowance& /*allowance*/, T& real) {
    real = static_cast<T>(value.as_number());
  }
};

template <>
struct Form<bool> : NumberForm<bool> {
  static std::string layout() { return "bool"; }
  static void unpack(Unpacker& in, bool& flag) {
    const std::byte byte = in.read_bytes(1)[0];
    if (byte > std::byte{1}) throw TypeError("a bool is neither 0 nor 1");
    flag = byte == std::byte{1};
  }
  static void spell(bool flag, ValuePacker& out) { out.write(flag); }
  static void restore(const Value& value, Allowance& /*allowance*/, bool& flag) {
    flag = value.as_bool();
  }
};

/// A type that is made from one `Inner`, which Form<T>::inner gives back.
template <typename T, typename Inner>
struct WrapperForm {
  using Parts = TypeList<Inner>;
  static void pack(const T& object, Packer& out) { Form<Inner>::pack(Form<T>::inner(object), out); }
  static void unpack(Unpacker& in, T& object) { object = static_cast<T>(in.read<Inner>()); }
  static void spell(const T& object, ValuePacker& out) {
    Form<Inner>::spell(Form<T>::inner(object), out);
  }
  static void restore(const Value& value, Allowance& allowance, T& object) {
    Inner inner{};
    Form<Inner>::restore(value, allowance, inner);
    object = static_cast<T>(inner);
  }
};

template <typename T>
  requires(std::is_enum_v<T> && !std::is_const_v<T>)
struct Form<T> : WrapperForm<T, std::underlying_type_t<T>> {
  static auto inner(T choice) { return static_cast<std::underlying_type_t<T>>(choice); }
  static std::string layout() { return "enum " + Form<std::underlying_type_t<T>>::layout(); }
};

template <typename Count, typename Period>
struct Form<std::chrono::duration<Count, Period>>
    : WrapperForm<std::chrono::duration<Count, Period>, Count> {
  static Count inner(std::chrono::duration<Count, Period> span) { return span.count(); }
  static std::string layout() {
    return Form<Count>::layout() + '*' + std::to_string(Period::num) + '/' +
           std::to_string(Period::den) + 's';
  }
};

template <typename Span>
struct Form<std::chrono::sys_time<Span>> : WrapperForm<std::chrono::sys_time<Span>, Span> {
  static Span inner(std::chrono::sys_time<Span> time) { return time.time_since_epoch(); }
  static std::string layout() { return "time " + Form<Span>::layout(); }
};

template <OneOf<std::string, std::string_view> T>
struct Form<T> {
  using Parts = TypeList<>;
  static std::string layout() { return "string"; }
  static void pack(std::string_view text, Packer& out) {
    out.write_count(text.size(), 0);
    out.write_bytes(as_bytes(text));
  }
  static void unpack(Unpacker& in, T& text) { text = as_text(in.read_bytes(in.read_count(0))); }
  static void spell(std::string_view text, ValuePacker& out) { out.write(text); }
  static void restore(const Value& value, Allowance& /*allowance*/, T& text) {
    text = value.as_string();
  }
};

template <typename T>
inline constexpr bool kIsOptional = false;
template <typename T>
inline constexpr bool kIsOptional<std::optional<T>> = true;

template <typename T>
struct Form<std::optional<T>> {
  using Parts = TypeList<T>;
  static std::string layout() { return Form<T>::layout() + '?'; }
  static void pack(const std::optional<T>& maybe, Packer& out) {
    Form<bool>::pack(maybe.has_value(), out);
    if (maybe) Form<T>::pack(*maybe, out);
  }
  static void unpack(Unpacker& in, std::optional<T>& maybe) {
    maybe.reset();
    if (in.read<bool>()) Form<T>::unpack(in, maybe.emplace());
  }
  // An optional within an optional is put in a list, or their nulls would be alike.
  static void spell(const std::optional<T>& maybe, ValuePacker& out) {
    if (!maybe) {
      out.write(nullptr);
    } else if constexpr (kIsOptional<T>) {
      out.write(Type::list, 1, 0, [&] { Form<T>::spell(*maybe, out); });
    } else {
      Form<T>::spell(*maybe, out);
    }
  }
  static void restore(const Value& value, Allowance& allowance, std::optional<T>& maybe) {
    maybe.reset();
    if (value.is_null()) return;
    const Value inner = kIsOptional<T> ? *items_of(value, Type::list, 1).begin() : value;
    Form<T>::restore(inner, allowance, maybe.emplace());
  }
};

/// A fixed run of fields, each of which Form<T>::each passes to a function.
template <typename T, size_t kCount>
struct FixedForm {
  static void pack(const T& object, Packer& out) {
    Form<T>::each(object, [&]<typename F>(const F& field) { Form<F>::pack(field, out); });
  }
  static void unpack(Unpacker& in, T& object) {
    Form<T>::each(object, [&]<typename F>(F& field) { Form<F>::unpack(in, field); });
  }
  static void spell(const T& object, ValuePacker& out) {
    out.write(Type::list, kCount, 0, [&] {
      Form<T>::each(object, [&]<typename F>(const F& field) { Form<F>::spell(field, out); });
    });
  }
  static void restore(const Value& value, Allowance& allowance, T& object) {
    Items::Iterator item = items_of(value, Type::list, kCount).begin();
    Form<T>::each(object, [&]<typename F>(F& field) {
      Form<F>::restore(*item, allowance, field);
      ++item;
    });
  }
};

template <typename T, typename... Field>
struct RecordForm : FixedForm<T, sizeof...(Field)> {
  using Parts = TypeList<Field...>;
  static std::string layout() {
    std::string text = "{";
    ((text.append(text.size() > 1 ? "," : "").append(Form<Field>::layout())), ...);
    return text + '}';
  }
};

template <typename First, typename Second>
struct Form<std::pair<First, Second>> : RecordForm<std::pair<First, Second>, First, Second> {
  static void each(auto& pair, const auto& visit) {
    visit(pair.first);
    visit(pair.second);
  }
};

template <typename T, size_t kCount>
struct Form<std::array<T, kCount>> : FixedForm<std::array<T, kCount>, kCount> {
  using Parts = TypeList<T>;
  static std::string layout() { return Form<T>::layout() + '[' + std::to_string(kCount) + ']'; }
  static void each(auto& array, const auto& visit) {
    for (auto& item : array) visit(item);
  }
};

template <typename Container, typename Item>
void append(Container& to, Item&& item) {
  const size_t before = to.size();
  to.insert(to.end(), std::forward<Item>(item));
  if (to.size() == before) throw TypeError("a set or a map has a key twice");
}

template <typename Container, typename Item, Type kKind>
struct SequenceForm {
  using Parts = TypeList<Item>;
  // Such a container's memory is its packed form.
  static constexpr bool kIsVerbatim =
      kKind == Type::list && (Integer<Item> || OneOf<Item, std::byte>);

  static std::string layout() {
    return std::string(name_of(kKind)) + '<' + Form<Item>::layout() + '>';
  }
  static void pack(const Container& items, Packer& out) {
    out.write_count(items.size(), sizeof(Item));
    if constexpr (kIsVerbatim) {
      out.write_bytes(std::as_bytes(std::span(items)));
    } else {
      for (const auto& item : items) Form<Item>::pack(item, out);
    }
  }
  static void unpack(Unpacker& in, Container& items) {
    const size_t count = in.read_count(sizeof(Item));
    if constexpr (kIsVerbatim) {
      const Bytes bytes = in.read_bytes(count * sizeof(Item));
      items.resize(count);
      if (count != 0) std::memcpy(items.data(), bytes.data(), bytes.size());
    } else {
      make_room(items, count);
      for (size_t i = 0; i < count; ++i) append(items, in.read<Item>());
    }
  }
  static void spell(const Container& items, ValuePacker& out) {
    out.write(kKind, items.size(), items.size() * sizeof(Item), [&] {
      for (const auto& item : items) Form<Item>::spell(item, out);
    });
  }
  static void restore(const Value& value, Allowance& allowance, Container& items) {
    const Items values = items_of(value, kKind);
    allowance.spend(values.size() * sizeof(Item));
    make_room(items, values.size());
    for (const Value& each : values) {
      Item item = Item();
      Form<Item>::restore(each, allowance, item);
      append(items, std::move(item));
    }
  }
  static void make_room(Container& items, [[maybe_unused]] size_t count) {
    items.clear();
    if constexpr (kKind == Type::list) items.reserve(count);
  }
};

template <typename T>
struct Form<std::vector<T>> : SequenceForm<std::vector<T>, T, Type::list> {};

template <typename T, typename Order>
struct Form<std::set<T, Order>> : SequenceForm<std::set<T, Order>, T, Type::set> {};

template <typename Key, typename T, typename Order>
struct Form<std::map<Key, T, Order>>
    : SequenceForm<std::map<Key, T, Order>, std::pair<Key, T>, Type::map> {
  using Map = std::map<Key, T, Order>;
  using Entry = std::pair<Key, T>;

  static void pack(const Map& map, Packer& out) {
    out.write_count(map.size(), sizeof(Entry));
    for (const auto& [key, item] : map) {
      Form<Key>::pack(key, out);
      Form<T>::pack(item, out);
    }
  }
  static void spell(const Map& map, ValuePacker& out) {
    out.write(Type::map, 2 * map.size(), map.size() * sizeof(Entry), [&] {
      for (const auto& [key, item] : map) {
        Form<Key>::spell(key, out);
        Form<T>::spell(item, out);
      }
    });
  }
  static void restore(const Value& value, Allowance& allowance, Map& map) {
    const Items values = items_of(value, Type::map);
    allowance.spend(values.size() / 2 * sizeof(Entry));
    map.clear();
    for (Items::Iterator each = values.begin(); each != Items::end(); ++each) {
      Entry entry{};
      Form<Key>::restore(*each, allowance, entry.first);
      Form<T>::restore(*++each, allowance, entry.second);
      append(map, std::move(entry));
    }
  }
};

}  // namespace millrace::packing
