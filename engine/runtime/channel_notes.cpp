#include "engine/runtime/channel_notes.h"

namespace millrace::runtime {

ChannelNotes::ChannelNotes(const NodeSite& node, channel::ChannelWriter& writer)
    : node_(node), writer_(writer) {}

void ChannelNotes::store_new_notes() {
  for (const auto& [key, note] : node_.start.new_notes) writer_.store(key, note);
}

void ChannelNotes::store_position(TaskId source, Bytes position) {
  if (!position.empty()) writer_.store(key_of(source), as_text(position));
}

const std::string& ChannelNotes::key_of(TaskId source) {
  if (const auto known = keys_.find(source); known != keys_.end()) return known->second;
  for (const topo::Component& component : node_.graph.components) {
    if (component.tasks.contains(source)) return keys_[source] = position_key(component, source);
  }
  throw ProtocolError("a position of no task");
}

}  // namespace millrace::runtime
