#include "engine/cluster/application.h"

#include "engine/cluster/json_members.h"

namespace millrace::topo {

MILLRACE_JSON(Location, file, line)
MILLRACE_JSON(DraftEntry, key, where, shape, text, items, pairs, pairs_where)
MILLRACE_JSON(DraftBlock, where, entries)
MILLRACE_JSON(DraftPort, name, block)
MILLRACE_JSON(DraftNode, name, block, ports)
MILLRACE_JSON(DraftComponent, name, role, block, inputs, config)
MILLRACE_JSON(Draft, top, config, nodes, components, allows_any_config_key, state)

}  // namespace millrace::topo

namespace millrace::cluster {

MILLRACE_JSON(Application, draft, directory, plugins, program, arguments, resources)
MILLRACE_JSON(EtcdSettings, urls, prefix, trusted_pem, certificate_file, key_file, user, password)
MILLRACE_JSON(Credentials, token, trusted_pem)
MILLRACE_JSON(SiteDefaults, idle, config)
MILLRACE_JSON(Order, node, daemon_dir, etcd, credentials, site)

Application Application::decode(std::string_view text) try {
  auto application = parse_json(text).get<Application>();
  for (const topo::DraftComponent& component : application.draft.components) {
    if (component.role > Role::bolt)
      throw std::runtime_error("the bundle has a component of an unknown role");
  }
  return application;
} catch (const Json::exception&) {
  throw std::runtime_error("the bundle's topology is malformed");
}

std::string Application::encode() const try {
  return Json(*this).dump();
} catch (const Json::exception&) {
  throw std::runtime_error("a value or a path of the topology is not in UTF-8");
}

Order Order::decode(std::string_view text) try {
  const Json json = parse_json(text);
  auto order = json.get<Order>();
  order.record = cluster::decode<Record>(json.at("record").get<std::string>());
  if (order.node >= order.record.workers.size())
    throw std::runtime_error("the order names no worker");
  return order;
} catch (const Json::exception&) {
  throw std::runtime_error("the order is malformed");
}

std::string Order::encode() const {
  Json json = *this;
  json["record"] = cluster::encode(record);
  return text_of(json);
}

}  // namespace millrace::cluster
