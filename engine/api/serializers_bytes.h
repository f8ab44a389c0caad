// The bytes of a packed object, and their writer and reader. Include serializers.h to use them.
#pragma once

#include <array>
#include <cstdint>
#include <string>

#include "alloc/codec.h"

namespace millrace {

namespace packing {

template <typename T>
class Access;
class ValuePacker;

/// Bounds the memory that an object's containers take by the size of its packed form.
class Allowance {
 public:
  static constexpr size_t kFreeBytes = kMiB;
  static constexpr size_t kBytesPerPackedByte = 128;

  explicit Allowance(size_t packed_bytes)
      : left_(kFreeBytes + kBytesPerPackedByte * packed_bytes) {}

  bool covers(size_t bytes) const { return bytes <= left_; }
  /// Throws TypeError.
  void spend(size_t bytes);

 private:
  size_t left_;
};

/// A count below this is one byte. Any other is this byte, then four.
inline constexpr uint8_t kLongCount = 0xff;

}  // namespace packing

/// An object made ready to emit. It owns its bytes, which the Value that it converts to views.
class Packed {
 public:
  /// Up to this size, header included, it allocates nothing.
  static constexpr size_t kInlineBytes = 256;

  operator Value() const {
    const Bytes bytes = this->bytes();
    const std::byte* first = bytes.data();
    return is_fallback_ ? Codec::decode(first) : Value(bytes);
  }

 private:
  friend class Packer;
  template <typename T>
  friend class packing::Access;

  explicit Packed(bool is_fallback) : is_fallback_(is_fallback) {}
  Bytes bytes() const {
    return spilled_.empty() ? Bytes(inline_.data(), inline_size_) : as_bytes(spilled_);
  }

  std::string spilled_;     // All of the bytes, once they do not fit in place.
  size_t inline_size_ = 0;  // kInlineBytes after a spill, so that nothing more fits.
  bool is_fallback_;
  std::array<std::byte, kInlineBytes> inline_;
};

/// What a custom serializer writes to. Throws LimitError past the size of a tuple.
class Packer {
 public:
  /// Anything that can be a field of a type that is packed field by field.
  template <typename T>
  void write(const T& field);
  /// Just these bytes, without their length.
  void write_bytes(Bytes bytes) {
    if (bytes.size() > Packed::kInlineBytes - to_.inline_size_) {
      spill(bytes);
    } else if (!bytes.empty()) {
      std::memcpy(to_.inline_.data() + to_.inline_size_, bytes.data(), bytes.size());
      to_.inline_size_ += bytes.size();
    }
  }
  /// The length of a container of yours, whose items each take `item_bytes` in memory.
  void write_count(size_t count, size_t item_bytes) {
    memory_bytes_ += count * item_bytes;
    put(static_cast<uint8_t>(count < packing::kLongCount ? count : packing::kLongCount));
    if (count >= packing::kLongCount) put_long_count(count);
  }

 private:
  friend class packing::ValuePacker;
  template <typename T>
  friend class packing::Access;

  explicit Packer(Packed& to) : to_(to) {}
  template <typename Number>
  void put(Number number) {
    write_bytes(std::as_bytes(std::span(&number, 1)));
  }
  void put_long_count(size_t count);
  void spill(Bytes bytes);
  /// Refuses here what the reader would refuse.
  void finish() const {
    if (!packing::Allowance(size()).covers(memory_bytes_)) throw_too_sparse();
  }
  [[noreturn]] static void throw_too_sparse();
  size_t size() const { return to_.bytes().size(); }
  std::byte* data() const {
    return to_.spilled_.empty() ? to_.inline_.data()
                                : reinterpret_cast<std::byte*>(to_.spilled_.data());
  }

  Packed& to_;
  size_t memory_bytes_ = 0;
};

/// What a custom serializer reads from. Each call mirrors one of Packer's, and throws TypeError
/// rather than read past the end.
class Unpacker {
 public:
  template <typename T>
  T read();
  /// A view into the tuple.
  Bytes read_bytes(size_t size) {
    if (size > left_.size()) throw TypeError("it ends too early");
    const Bytes taken = left_.first(size);
    left_ = left_.subspan(size);
    return taken;
  }
  /// It is safe to reserve room for this many.
  size_t read_count(size_t item_bytes) {
    size_t count = load<uint8_t>(read_bytes(1).data());
    if (count == packing::kLongCount) count = load<uint32_t>(read_bytes(4).data());
    if (item_bytes != 0) allowance_.spend(count * item_bytes);
    return count;
  }

 private:
  template <typename T>
  friend class packing::Access;

  Unpacker(Bytes bytes, size_t start) : left_(bytes.subspan(start)), allowance_(bytes.size()) {}

  Bytes left_;
  packing::Allowance allowance_;
};

namespace packing {

/// Writes the fallback's form, which is the tuple encoding of ordinary values.
class ValuePacker {
 public:
  explicit ValuePacker(Packer& out) : out_(out) {}

  /// Anything but a container.
  void write(const Value& value);
  /// `write_items` writes `count` values, which take `memory_bytes` in their container.
  template <typename WriteItems>
  void write(Type container, size_t count, size_t memory_bytes, const WriteItems& write_items) {
    out_.memory_bytes_ += memory_bytes;
    const size_t first = open(container);
    write_items();
    close(first, count);
  }

 private:
  size_t open(Type container);
  void close(size_t first, size_t count);

  Packer& out_;
};

}  // namespace packing
}  // namespace millrace
