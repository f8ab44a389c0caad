#include "engine/runtime/bolt_task.h"

#include <fmt/core.h>

#include "alloc/log.h"

namespace millrace::runtime {
namespace {

constexpr Duration kWarningInterval = std::chrono::seconds(10);

}  // namespace

void BoltTask::send(const Lineage* anchor, Values values, Route route) {
  const Lineage& lineage = anchor != nullptr ? *anchor : site_.untracked_lineage(site_.now);
  site_.acker.apply(lineage, emitter_.emit(lineage, task_id(), values, route));
}

void BoltTask::send_ack(const Tuple& input) {
  site_.acker.apply(input.lineage(), input.edge());
  stats_.acked.add();
}

void BoltTask::fail(const Tuple& input) {
  if (!input.try_settle()) return;
  site_.acker.fail(input.lineage());
  stats_.failed.add();
}

void BoltTask::ack(Receipts& receipts) {
  for (const Receipts::Entry& entry : receipts.entries())
    site_.acker.apply(entry.root, entry.edges);
  stats_.acked.add(receipts.tuples());
  receipts.clear();
}

void BoltTask::fail(Receipts& receipts) {
  for (const Receipts::Entry& entry : receipts.entries()) site_.acker.fail(entry.root);
  stats_.failed.add(receipts.tuples());
  receipts.clear();
}

void BoltTask::reset_timeout(const Receipts& receipts) {
  for (const Receipts::Entry& entry : receipts.entries()) site_.acker.renew(entry.root);
}

void BoltTask::on_exception(const Tuple& input) {
  try {
    throw;
  } catch (const FatalError&) {
    throw;
  } catch (const ProtocolError&) {
    throw;
  } catch (const LimitError&) {
    throw;
  } catch (const std::exception& error) {
    fail(input);
    if (site_.now < next_warning_) return;
    next_warning_ = site_.now + kWarningInterval;
    log::warn(fmt::format("{} failed a tuple: {}", in_quotes(component()), error.what()));
  }
}

}  // namespace millrace::runtime
