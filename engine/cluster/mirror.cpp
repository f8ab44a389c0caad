#include "engine/cluster/mirror.h"

#include <algorithm>
#include <utility>

namespace millrace::cluster {

using namespace std::chrono_literals;

bool nap(const std::stop_token& stop, Duration time) {
  std::mutex mutex;
  std::unique_lock lock(mutex);
  std::condition_variable_any().wait_for(lock, stop, time, [] { return false; });
  return !stop.stop_requested();
}

Mirror::Mirror(Etcd& etcd, std::string prefix)
    : etcd_(etcd),
      prefix_(std::move(prefix)),
      thread_([this](const std::stop_token& stop) { follow(stop); }) {}

Mirror::~Mirror() {
  thread_.request_stop();
  etcd_.interrupt();
}

std::shared_ptr<const View> Mirror::view() const { return await(0, {}); }

std::shared_ptr<const View> Mirror::await(Revision past, Duration at_most) const {
  std::unique_lock lock(mutex_);
  changed_.wait_for(lock, at_most, [&] { return view_ && view_->revision > past; });
  return view_;
}

std::string Mirror::problem() const {
  const std::scoped_lock lock(mutex_);
  return problem_;
}

void Mirror::publish(View view, const std::vector<Entry>& changes) {
  for (const Entry& change : changes) {
    view.revision = std::max(view.revision, change.revision);
    view.apply(change);
  }
  auto next = std::make_shared<const View>(std::move(view));
  const std::scoped_lock lock(mutex_);
  view_ = std::move(next);
  problem_.clear();
  changed_.notify_all();
}

void Mirror::follow(const std::stop_token& stop) {
  do {
    bool has_read = false;
    try {
      const Answer all = etcd_.commit(Transaction().get_under(prefix_));
      publish({.revision = all.revision}, all.entries);
      has_read = true;
      etcd_.watch(prefix_, all.revision, [this](const std::vector<Entry>& changes) {
        if (!changes.empty()) publish(*view(), changes);
      });
    } catch (const std::runtime_error& error) {
      const std::scoped_lock lock(mutex_);
      if (!has_read) problem_ = error.what();
    }
  } while (nap(stop, 100ms));
}

Lease::Lease(Etcd& etcd, std::chrono::seconds life)
    : etcd_(etcd), life_(life), thread_([this](const std::stop_token& stop) { keep(stop); }) {}

void Lease::keep(const std::stop_token& stop) {
  std::string problem;
  do {
    try {
      if (id_ != 0 && !etcd_.renew(id_)) id_ = 0;
      if (id_ == 0) id_ = etcd_.grant(life_);
      if (!std::exchange(problem, {}).empty()) logging::info("etcd answers");
    } catch (const EtcdError& error) {
      if (std::exchange(problem, error.what()).empty() && !stop.stop_requested())
        logging::warn(problem);
    }
  } while (nap(stop, problem.empty() ? 500ms : 50ms));
}

void Lease::give_up() try {
  thread_ = {};
  if (id_ != 0) etcd_.revoke(id_.exchange(0));
} catch (const EtcdError&) {
  logging::info("the lease is left to run out");
}

}  // namespace millrace::cluster
