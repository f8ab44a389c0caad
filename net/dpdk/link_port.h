#pragma once

#include <memory>
#include <span>

#include "alloc/page_pool.h"
#include "net/address_book.h"
#include "net/dpdk/nic.h"
#include "net/packet_port.h"

namespace millrace::net::dpdk {

struct CorePools {
  MbufPool send;
  MbufPool reserve;
  PagePool local;
};

/// `nics` has one device for all peers or, if `is_point_to_point`, a memif for each in the order of
/// the nodes. Call it on the core's own thread.
std::unique_ptr<PacketPort> make_link_port(uint16_t core, const AddressBook& addresses,
                                           CorePools& pools,
                                           std::span<const std::unique_ptr<Nic>> nics,
                                           bool is_point_to_point);

}  // namespace millrace::net::dpdk
