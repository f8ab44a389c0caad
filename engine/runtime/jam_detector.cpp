#include "engine/runtime/jam_detector.h"

#include <fmt/core.h>

namespace millrace::runtime {
namespace {

constexpr Duration kPatience = std::chrono::milliseconds(500);

}  // namespace

JamDetector::JamDetector(ExecutorId id, CoreSite& site, Emitter& emitter)
    : id_(id), site_(site), emitter_(emitter), last_progress_(site.now), next_probe_(site.now) {}

const topo::Component& JamDetector::component_of(ExecutorId executor) const {
  return site_.node.graph.components[site_.node.wiring.executors[executor].component];
}

bool JamDetector::is_stuck() const {
  return emitter_.congested() && emitter_.frames_sent() == frames_sent_ &&
         site_.now - last_progress_ >= kPatience;
}

void JamDetector::watch() {
  if (!emitter_.congested() || emitter_.frames_sent() != frames_sent_) {
    frames_sent_ = emitter_.frames_sent();
    last_progress_ = site_.now;
    next_probe_ = site_.now + kPatience;
  } else if (site_.now >= next_probe_) {
    pass_on(id_, site_.node.wiring.executors.size());
    next_probe_ = site_.now + kPatience;
  }
  if (emitter_.congested()) site_.wake_at(next_probe_);
}

void JamDetector::on_probe(const Control& probe) {
  if (!is_stuck() || probe.value == 0) return;
  if (probe.subject == id_) throw_jam();
  pass_on(probe.subject, probe.value - 1);
}

void JamDetector::pass_on(uint64_t origin, uint64_t hops_left) {
  for (const OutLane& lane : emitter_.lanes()) {
    const ExecutorId target = site_.node.wiring.lanes[lane.id()].to;
    if (!lane.is_parked() || component_of(target).cycle != component_of(id_).cycle) continue;
    site_.courier.post(site_.courier.peer_of(target),
                       {ControlKind::probe, target, origin, hops_left});
    return;
  }
}

void JamDetector::throw_jam() const {
  std::string members;
  for (const topo::Component& component : site_.node.graph.components) {
    if (component.cycle != component_of(id_).cycle) continue;
    members += (members.empty() ? "" : ", ") + in_quotes(component.name);
  }
  throw FatalError(
      component_of(id_).where,
      fmt::format("the cycle of {} is jammed: each waits for room in the next", members),
      "lower `max_pending` under `config`, or emit fewer tuples into the cycle");
}

}  // namespace millrace::runtime
