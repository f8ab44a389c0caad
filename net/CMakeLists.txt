millrace_library(reactor
  SOURCES doorbell.cpp reactor_plain.cpp reactor_queue.cpp reactor_uring.cpp
  PUBLIC millrace_alloc
  PRIVATE PkgConfig::uring)

millrace_library(net
  SOURCES address_book.cpp connection.cpp link_endpoint.cpp packet.cpp
          dpdk/core_port.cpp dpdk/device.cpp dpdk/eal.cpp dpdk/gateway.cpp dpdk/mbuf.cpp
          dpdk/memif_keeper.cpp dpdk/network.cpp dpdk/probe.cpp
  PUBLIC millrace_alloc millrace_reactor
  PRIVATE dpdk PkgConfig::xxhash)
