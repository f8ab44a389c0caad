// Types with every kind of field, for the tests, the fuzzer and the benchmark of serializers.
#pragma once

#include "engine/api/serializers.h"

namespace sample {

enum class Side : int8_t { sell = -1, buy = 1 };

struct Trade {
  int64_t id = 0;
  std::string symbol;
  double price = 0;
  Side side = Side::buy;

  bool operator==(const Trade&) const = default;
};

struct Nothing {
  bool operator==(const Nothing&) const = default;
};

struct Everything {
  bool flag = false;
  char letter = 0;
  uint16_t small = 0;
  uint64_t large = 0;
  float ratio = 0;
  Trade trade;
  std::vector<Trade> trades;
  std::vector<int32_t> numbers{7};  // Defaults must not survive unpacking.
  std::vector<bool> flags;
  std::array<std::string, 2> names;
  std::optional<std::optional<int8_t>> maybe{5};
  std::pair<uint8_t, std::string> pair;
  std::set<std::string> tags{"default"};
  std::map<int32_t, std::vector<std::string>> index{{9, {}}};
  std::chrono::milliseconds delay{};
  std::chrono::sys_seconds time{};
  std::vector<Nothing> nothings;

  bool operator==(const Everything&) const = default;
};

/// No aggregate, so it needs a custom serializer.
class Money {
 public:
  explicit Money(int64_t cents) : cents_(cents) {}
  int64_t cents() const { return cents_; }

 private:
  int64_t cents_;
};

template <uint32_t kNumber>
struct MoneyCodec {
  static constexpr std::string_view kName = "money";
  static constexpr uint32_t kVersion = kNumber;
  static void pack(const Money& money, millrace::Packer& out) { out.write(money.cents()); }
  static Money unpack(millrace::Unpacker& in) { return Money(in.read<int64_t>()); }
};

inline const millrace::Serializers& registered() {
  static const millrace::Serializers kAll(
      {.own = {millrace::serializer_for<Trade>(), millrace::serializer_for<Everything>(),
               millrace::serializer_for<Money, MoneyCodec<1>>()}});
  return kAll;
}

}  // namespace sample
