// What a node's main thread does before its cores start.
#pragma once

#include <memory>

#include "engine/runtime/node.h"
#include "engine/runtime/site.h"

namespace millrace::runtime {

/// Writes nothing. Throws FatalError.
void configure_components(const NodeRequest& request, NodeSite& site);

void open_channels(const NodeRequest& request, NodeSite& site);

/// Null for a node with no peers.
std::unique_ptr<net::Network> open_network(const NodeRequest& request, const Mesh& mesh);

Announcement announcement_of(const NodeSite& site);

/// Takes in the announcements of all nodes, in their order. Throws ProtocolError.
void learn_from(const std::vector<Announcement>& announcements, NodeSite& site);

}  // namespace millrace::runtime
