#pragma once

#include <optional>

#include "engine/components/sockets/shared_port.h"

namespace millrace::components {

/// Takes connections from one task's listening socket. Those that it cannot take yet wait in the
/// kernel's backlog.
class Acceptor {
 public:
  struct Accepted {
    FileDescriptor socket;
    SocketAddress peer;
  };

  Acceptor(SharedPort::Socket listener, TaskContext& context);

  /// If it returns nothing, the task will be woken when it is worth asking again.
  std::optional<Accepted> accept();
  /// Refuses later connections.
  void stop() const;

 private:
  bool has_spare_descriptors() const;
  void back_off(int error);

  SharedPort::Socket listener_;
  TaskContext& context_;
  IoOperation wait_;
  bool has_caller_ = false;
  Instant retry_time_{};
};

}  // namespace millrace::components
