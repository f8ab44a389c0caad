#pragma once

#include <list>
#include <memory>
#include <vector>

#include "engine/api/context.h"
#include "engine/components/sockets/line_splitter.h"

namespace millrace::components {

/// One task's open connections, as one sequence of lines. A connection borrows a read buffer only
/// from when it is readable until its lines are taken, and is not read again before that.
class Connections {
 public:
  struct Received {
    LineSplitter::Piece piece;
    std::string_view peer;
    int error;  // If the piece is cut off: an errno, or 0 for a stop.
  };

  Connections(Io& io, size_t max_line_bytes) : io_(io), max_line_bytes_(max_line_bytes) {}

  size_t size() const {
    return idle_.size() + readable_.size() + reading_.size() + yielding_.size();
  }
  void add(FileDescriptor socket, std::string peer);
  /// Lends the free buffers to those that have waited longest.
  void start_reads();
  /// A line from each connection in turn. It lasts until the next call.
  std::optional<Received> next();
  /// Reads no more. Each connection goes once what was read from it is taken.
  void stop();

 private:
  struct Connection;
  using List = std::list<Connection>;
  using Buffer = std::unique_ptr<char[]>;

  struct Connection {
    enum class State : uint8_t { idle, reading, open, closed, broken };

    Connection(Connections& owner, FileDescriptor fd, std::string address)
        : socket(std::move(fd)),
          peer(std::move(address)),
          splitter(owner.max_line_bytes_),
          operation([&owner, this](int result) { owner.on_complete(*this, result); }) {}

    FileDescriptor socket;
    std::string peer;
    LineSplitter splitter;
    IoOperation operation;
    List::iterator place;
    Buffer buffer;
    State state = State::idle;
    int error = 0;
  };

  void on_complete(Connection& connection, int result);
  void await_input(Connection& connection, List& from);
  void cut_off(Connection& connection, List& from, int error);

  Io& io_;
  size_t max_line_bytes_;
  // A connection is spliced from each of these to the next, which allocates nothing.
  List idle_;
  List readable_;
  List reading_;
  List yielding_;
  std::vector<Buffer> spare_buffers_;
  size_t lent_buffers_ = 0;
  bool is_stopping_ = false;
};

}  // namespace millrace::components
