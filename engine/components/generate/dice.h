// Random numbers that are a function of a seed, so that any tuple can be made again by itself.
// Resumed runs rely on the numbers staying the same: to change them, change kVersion in
// generate.cpp.
#pragma once

#include <cstdint>
#include <string_view>

namespace millrace::components {

/// SplitMix64.
class Dice {
 public:
  /// The dice of one tuple. Those of neighbouring numbers are unrelated.
  Dice(uint64_t seed, uint64_t number) : state_(mix(seed + number * kGamma)) {}

  uint64_t bits() { return mix(state_ += kGamma); }
  /// From 0 up to, but not including, 1.
  double fraction() { return static_cast<double>(bits() >> 11U) * 0x1p-53; }
  /// From 0 to `most`, each as likely as the others.
  uint64_t up_to(uint64_t most) {
    const uint64_t choices = most + 1;
    if (choices == 0) return bits();
    while (true) {
      const __uint128_t product = __uint128_t{bits()} * choices;
      const auto low = static_cast<uint64_t>(product);
      if (low >= choices || low >= -choices % choices) return static_cast<uint64_t>(product >> 64U);
    }
  }

  /// A new seed, from a seed and some text.
  static uint64_t fold(uint64_t seed, std::string_view text) {
    uint64_t folded = Dice(seed, text.size()).bits();
    for (const char letter : text) folded = Dice(folded, static_cast<uint8_t>(letter)).bits();
    return folded;
  }

 private:
  static constexpr uint64_t kGamma = 0x9e3779b97f4a7c15;

  static uint64_t mix(uint64_t bits) {
    bits = (bits ^ (bits >> 30U)) * 0xbf58476d1ce4e5b9;
    bits = (bits ^ (bits >> 27U)) * 0x94d049bb133111eb;
    return bits ^ (bits >> 31U);
  }

  uint64_t state_;
};

}  // namespace millrace::components
