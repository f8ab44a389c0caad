#include "engine/components/sockets/connections.h"

#include <sys/socket.h>

namespace millrace::components {
namespace {

constexpr size_t kReadBytes = 64 * kKiB;
constexpr size_t kMaxBuffers = 32;

}  // namespace

void Connections::add(FileDescriptor socket, std::string peer) {
  Connection& connection = idle_.emplace_back(*this, std::move(socket), std::move(peer));
  connection.place = std::prev(idle_.end());
  await_input(connection, idle_);
}

void Connections::await_input(Connection& connection, List& from) {
  connection.state = Connection::State::idle;
  idle_.splice(idle_.end(), from, connection.place);
  io_.wait_readable(connection.socket.get(), connection.operation);
}

void Connections::cut_off(Connection& connection, List& from, int error) {
  connection.state = Connection::State::broken;
  connection.error = error;
  yielding_.splice(yielding_.end(), from, connection.place);
}

void Connections::start_reads() {
  while (!readable_.empty() && lent_buffers_ < kMaxBuffers) {
    Connection& connection = readable_.front();
    if (spare_buffers_.empty()) {
      spare_buffers_.push_back(std::make_unique_for_overwrite<char[]>(kReadBytes));
    }
    connection.buffer = std::move(spare_buffers_.back());
    spare_buffers_.pop_back();
    ++lent_buffers_;
    connection.state = Connection::State::reading;
    reading_.splice(reading_.end(), readable_, connection.place);
    io_.read(connection.socket.get(),
             std::as_writable_bytes(std::span(connection.buffer.get(), kReadBytes)), kNoOffset,
             connection.operation);
  }
}

void Connections::on_complete(Connection& connection, int result) {
  if (connection.state == Connection::State::idle) {
    if (is_stopping_) return cut_off(connection, idle_, 0);
    return readable_.splice(readable_.end(), idle_, connection.place);
  }
  // After stop(), a read of nothing does not show that the sender has finished.
  if (result < 0 || (result == 0 && is_stopping_)) return cut_off(connection, reading_, -result);
  connection.state = result == 0 ? Connection::State::closed : Connection::State::open;
  connection.splitter.feed({connection.buffer.get(), static_cast<size_t>(result)});
  yielding_.splice(yielding_.end(), reading_, connection.place);
}

std::optional<Connections::Received> Connections::next() {
  while (!yielding_.empty()) {
    Connection& connection = yielding_.front();
    const bool goes_on = connection.state == Connection::State::open && !is_stopping_;
    std::optional<LineSplitter::Piece> piece = connection.splitter.next();
    if (!piece && !goes_on) {
      piece = connection.splitter.finish(connection.state == Connection::State::closed);
    }
    if (piece) {
      yielding_.splice(yielding_.end(), yielding_, connection.place);
      return Received{*piece, connection.peer, connection.error};
    }
    if (connection.buffer) {
      spare_buffers_.push_back(std::move(connection.buffer));
      --lent_buffers_;
    }
    if (goes_on) {
      await_input(connection, yielding_);
    } else {
      yielding_.pop_front();
    }
  }
  return std::nullopt;
}

void Connections::stop() {
  is_stopping_ = true;
  while (!readable_.empty()) cut_off(readable_.front(), readable_, 0);
  // This completes what they have in flight.
  for (const List* const list : {&idle_, &reading_}) {
    for (const Connection& connection : *list) shutdown(connection.socket.get(), SHUT_RD);
  }
}

}  // namespace millrace::components
