#include "net/link/greeter.h"

#include "alloc/key.h"

namespace millrace::net::link {
namespace {

constexpr size_t kCheckedBytes = kLinkHeaderBytes + sizeof(Greeting) + kTagBytes;
constexpr uint32_t kPayloadBytes = sizeof(Greeting) + kTagBytes + kCrcBytes;

template <typename T>
T draw(const LinkSettings& settings, std::string_view purpose, uint64_t serial) {
  return derive<T>(settings.entropy, bytes_of(settings.incarnation),
                   {as_bytes(purpose), bytes_of(settings.self), bytes_of(serial)});
}

}  // namespace

Greeter::Greeter(const LinkSettings& settings)
    : settings_(settings), self_{settings.self, draw<Salt>(settings, "salt", 0)} {
  if (has_key()) cipher_ = cipher_for(self_.salt);
}

Cipher Greeter::cipher_for(const Salt& salt) const {
  return Cipher(derive<Key>(as_bytes(settings_.secret), salt, {as_bytes("millrace greeting")}));
}

uint64_t Greeter::draw_challenge() {
  return draw<uint64_t>(settings_, "challenge", challenges_drawn_++) | 1U;
}

Duration Greeter::stagger(Duration interval) const {
  const uint64_t chance = scramble(load<uint64_t>(self_.salt.data()) + greetings_sent_);
  return interval - interval * static_cast<int>(chance % 512) / 1024;
}

void Greeter::send(PacketPort& port, Greeting greeting) {
  const FramePtr frame(port.reserve().acquire());
  if (!frame) return;
  greeting.incarnation = settings_.incarnation;
  greeting.fingerprint = settings_.fingerprint;
  greeting.from = self_.address;
  greeting.traits = port.takes_trains() ? kTraitTakesTrains : 0;
  const GreetingHeader header{
      .prefix = {.version = settings_.version,
                 .kind = has_key() ? PacketKind::keyed_greeting : PacketKind::greeting},
      .number = greetings_sent_++,
      .salt = self_.salt};
  std::byte* const start = frame->data - kLinkHeaderBytes;
  std::memset(store(store(start, header), greeting), 0, kTagBytes);
  if (cipher_) cipher_->seal(header.number, bytes_of(header), {frame->data, sizeof(Greeting)});
  store(start + kCheckedBytes, crc32c({start, kCheckedBytes}));
  frame->size = kPayloadBytes;
  port.transmit(greeting.to, *frame);
}

// The checksum is there under a key too, to tell damage from another key.
Greeter::Verdict Greeter::read(CoreAddress from, Frame& packet, ReceivedGreeting& greeting) const {
  if (packet.size != kPayloadBytes) return Verdict::stray;
  const std::byte* const start = packet.data - kLinkHeaderBytes;
  if (load<uint32_t>(start + kCheckedBytes) != crc32c({start, kCheckedBytes})) {
    return Verdict::corrupt;
  }
  const auto header = load<GreetingHeader>(start);
  const bool is_keyed = header.prefix.kind == PacketKind::keyed_greeting;
  if (is_keyed != has_key()) return is_keyed ? Verdict::has_key : Verdict::lacks_key;
  if (is_keyed && !cipher_for(header.salt)
                       .open(header.number, bytes_of(header), {packet.data, sizeof(Greeting)})) {
    return Verdict::other_key;
  }
  greeting = {load<Greeting>(packet.data), header.prefix.version, header.number, header.salt};
  const bool is_for_us = greeting.from == from && greeting.to == self_.address;
  return is_for_us && greeting.incarnation != 0 ? Verdict::genuine : Verdict::stray;
}

}  // namespace millrace::net::link
