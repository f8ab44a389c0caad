#pragma once

#include "net/link/seal.h"

namespace millrace::net::link {

/// A greeting that has passed its checks, though it may be old.
struct ReceivedGreeting : Greeting {
  uint8_t version = 0;
  uint64_t number = 0;
  Salt salt{};
};

/// Writes and reads one core's greetings, and makes the random numbers in them.
class Greeter {
 public:
  enum class Verdict : uint8_t { genuine, stray, corrupt, other_key, lacks_key, has_key };

  explicit Greeter(const LinkSettings& settings);

  const Party& self() const { return self_; }
  /// Unpredictable, and not 0.
  uint64_t draw_challenge();

  /// From half of `interval` to all of it. Cores that began together would otherwise greet in
  /// bursts, of which a full queue takes almost nothing.
  Duration stagger(Duration interval) const;

  /// Fills in the sender's own details. What the reserve has no room for is as good as lost.
  void send(PacketPort& port, Greeting greeting);
  /// `packet` has its header before its data.
  Verdict read(CoreAddress from, Frame& packet, ReceivedGreeting& greeting) const;

 private:
  bool has_key() const { return !settings_.secret.empty(); }
  Cipher cipher_for(const Salt& salt) const;

  const LinkSettings& settings_;
  Party self_;
  std::optional<Cipher> cipher_;
  uint64_t greetings_sent_ = 0;
  uint64_t challenges_drawn_ = 0;
};

/// What another node must repeat to show that it is alive now, and no recording.
class Challenge {
 public:
  uint64_t current(Greeter& greeter, Instant now) {
    if (now >= newer_.expiry - kLifetime / 2) {
      older_ = newer_;
      newer_ = {.value = greeter.draw_challenge(), .expiry = now + kLifetime};
    }
    return newer_.value;
  }

  bool is_met_by(uint64_t echo, Instant now) const {
    return newer_.is_met_by(echo, now) || older_.is_met_by(echo, now);
  }

 private:
  static constexpr Duration kLifetime = std::chrono::seconds(2);

  struct Issue {
    uint64_t value = 0;
    Instant expiry{};

    bool is_met_by(uint64_t echo, Instant now) const { return echo == value && now < expiry; }
  };

  Issue newer_;
  Issue older_;
};

}  // namespace millrace::net::link
