#include "engine/runtime/registry.h"

#include <stdexcept>

namespace millrace::runtime {

void Registry::add(ComponentType type) {
  add_spec(type.spec);
  components_.emplace(catalog_.back()->type, std::move(type));
}

void Registry::add(channel::ChannelType type) {
  add_spec(type.spec);
  channels_.emplace(catalog_.back()->type, std::move(type));
}

void Registry::add_spec(const ComponentSpec& spec) {
  if (components_.contains(spec.type) || channels_.contains(spec.type)) {
    throw std::invalid_argument("the type " + in_quotes(spec.type) + " is declared twice");
  }
  catalog_.push_back(std::make_shared<const ComponentSpec>(spec));
}

TaskFactory Registry::configure(const topo::Component& component) const {
  return components_.at(component.spec->type).configure(component.options);
}

std::unique_ptr<channel::Channel> Registry::open(const topo::Component& component,
                                                 const channel::Setup& setup) const {
  return channels_.at(component.spec->type).open(setup);
}

}  // namespace millrace::runtime
