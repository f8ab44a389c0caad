#pragma once

#include <map>
#include <string>

#include "engine/api/component.h"
#include "engine/channel/channel.h"

namespace millrace::runtime {

/// The component and channel types that a topology may name.
class Registry {
 public:
  /// Both throw std::invalid_argument if the type's name is taken.
  void add(ComponentType type);
  void add(channel::ChannelType type);

  const topo::Catalog& catalog() const { return catalog_; }
  TaskFactory configure(const topo::Component& component) const;
  std::unique_ptr<channel::Channel> open(const topo::Component& component,
                                         const channel::Setup& setup) const;

 private:
  void add_spec(const ComponentSpec& spec);

  topo::Catalog catalog_;
  std::map<std::string, ComponentType> components_;
  std::map<std::string, channel::ChannelType> channels_;
};

}  // namespace millrace::runtime
