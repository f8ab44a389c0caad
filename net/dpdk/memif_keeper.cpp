#include "net/dpdk/memif_keeper.h"

#include <rte_alarm.h>

#include <algorithm>
#include <atomic>
#include <thread>

#include "net/dpdk/eal.h"

namespace millrace::net::dpdk {
namespace {

using std::chrono::microseconds;
using std::chrono::milliseconds;

/// Well above the interval at which Gateway probes a quiet peer.
constexpr Duration kSuspectSilence = milliseconds(600);
constexpr microseconds kTurnInterval = milliseconds(10);
/// The thread's turn while some memif has packets to carry. With none, it gets the whole interval.
constexpr microseconds kShortTurn{100};
constexpr Duration kCheckInterval = milliseconds(1);
constexpr Duration kHealthyCheckInterval = milliseconds(100);
constexpr Duration kHandshakeLimit = milliseconds(2000);
constexpr Duration kParkingLimit = milliseconds(2000);

/// Where DPDK's interrupt thread waits, in an alarm. Like that thread, it lasts as the process
/// does.
class Parking {
 public:
  void open() {
    if (!set_alarm()) fail("DPDK cannot set an alarm", "free some memory");
  }

  bool is_parked() const { return parked_.load(std::memory_order_acquire); }

  /// Lets the parked thread see to its events, and return after `turn`.
  void dismiss_for(microseconds turn) {
    turn_ = turn;
    parked_.store(false, std::memory_order_release);
    parked_.notify_one();
  }

 private:
  bool set_alarm() {
    return rte_eal_alarm_set(static_cast<uint64_t>(turn_.count()), &Parking::park, this) == 0;
  }

  static void park(void* parking) {
    Parking& self = *static_cast<Parking*>(parking);
    do {
      self.parked_.store(true, std::memory_order_release);
      self.parked_.wait(true, std::memory_order_acquire);
    } while (!self.set_alarm());
  }

  microseconds turn_ = kTurnInterval;
  std::atomic<bool> parked_{false};
};

constinit Parking parking;

}  // namespace

MemifKeeper::MemifKeeper(const std::vector<std::unique_ptr<Device>>& devices) {
  for (const auto& device : devices) {
    memifs_.push_back({.device = device.get(), .started_at = Clock::now()});
    device->restart();  // A client fails until its server listens.
  }
  parking.open();
}

MemifKeeper::~MemifKeeper() {
  const Instant deadline = Clock::now() + kParkingLimit;
  while (!parking.is_parked() && Clock::now() < deadline) {
    std::this_thread::sleep_for(kShortTurn);
  }
}

bool MemifKeeper::is_cores_turn() { return parking.is_parked(); }

void MemifKeeper::check(Instant now) {
  next_check_ = now + kCheckInterval;
  if (!parking.is_parked()) return;
  const auto is_suspect = [now](const Memif& memif) {
    return now - memif.device->last_arrival() > kSuspectSilence;
  };
  if (std::ranges::none_of(memifs_, is_suspect)) {
    next_check_ = now + kHealthyCheckInterval;
    return;
  }
  reconnect(now);
  parking.dismiss_for(any_is_up() ? kShortTurn : kTurnInterval);
  next_check_ = now + kTurnInterval;
}

void MemifKeeper::reconnect(Instant now) {
  for (Memif& memif : memifs_) {
    Device& device = *memif.device;
    const bool may_be_connecting = device.is_started() && now - memif.started_at < kHandshakeLimit;
    if (device.is_up() || may_be_connecting) continue;
    device.restart();
    memif.started_at = now;
  }
}

bool MemifKeeper::any_is_up() const {
  return std::ranges::any_of(memifs_, [](const Memif& memif) { return memif.device->is_up(); });
}

}  // namespace millrace::net::dpdk
