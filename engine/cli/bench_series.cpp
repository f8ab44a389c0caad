#include "engine/cli/bench_series.h"

#include <fmt/core.h>

#include <cmath>

#include "alloc/log.h"
#include "engine/lab/assessment.h"
#include "engine/lab/jitter.h"
#include "engine/lab/search.h"

namespace millrace::cli {
namespace {

constexpr Duration kLongestJitterWatch = std::chrono::seconds(1);
constexpr double kLeastSamplesInSearch = 100;

double microseconds(Duration time) { return seconds_of(time) * 1e6; }

class Series {
 public:
  Series(const TrialSetup& setup, const BenchSettings& settings, const lab::Scratch& scratch,
         lab::Result& result)
      : setup_(setup), settings_(settings), scratch_(scratch), result_(result) {}

  void sweep() {
    for (const double rate : settings_.rates) {
      if (!add_step(rate)) return;
    }
  }

  void search() {
    const double lowest = kLeastSamplesInSearch / seconds_of(settings_.load.duration);
    lab::RateSearch search(settings_.rates.front(), std::max(std::ceil(lowest), lab::kMinRate));
    while (search.next()) {
      const lab::Step* const step = add_step(*search.next());
      if (step == nullptr) return;
      search.report(*step->holds_slo);
    }
  }

 private:
  /// Null if interrupted.
  const lab::Step* add_step(double rate) {
    lab::Step step{.rate_per_second = rate};
    for (uint32_t repeat = 0; repeat < settings_.repeats; ++repeat) {
      lab::Load load = settings_.load;
      load.per_second = rate;
      load.seed += repeat;
      std::optional<lab::Trial> trial = measure(load);
      if (!trial) return nullptr;
      step.trials.push_back(std::move(*trial));
    }
    if (settings_.slo) judge(step);
    const auto place =
        std::ranges::lower_bound(result_.steps, rate, {}, &lab::Step::rate_per_second);
    return &*result_.steps.insert(place, std::move(step));
  }

  std::optional<lab::Trial> measure(const lab::Load& load) {
    const runtime::NodeRequest& request = setup_.request;
    const std::optional<Measured> measured = run_trial(setup_, load);
    if (!measured) return std::nullopt;
    const lab::Tally& tally = measured->tally;
    if (!headline_) headline_ = lab::default_headline(request.graph, tally);
    lab::Trial trial =
        lab::assess(request.graph, load, tally, measured->sender, headline_, setup_.all_nodes);
    trial.jitter = lab::measure_jitter(request.machine, cpus_of(request.plan),
                                       std::min(load.duration, kLongestJitterWatch));
    scratch_.empty();
    remark_on(load, tally, trial);
    const Histogram& latency = trial.ends.front().latency;
    logging::info(fmt::format("{:.0f} a second: achieved {:.0f}, p50 {:.1f} us, p99 {:.1f} us",
                              load.per_second, trial.achieved_per_second,
                              microseconds(latency.quantile(0.5)),
                              microseconds(latency.quantile(0.99))));
    return trial;
  }

  void judge(lab::Step& step) {
    const lab::Slo& slo = *settings_.slo;
    step.holds_slo = lab::holds(step, slo);
    if (!*step.holds_slo) return;
    result_.highest_rate_per_second =
        std::max(result_.highest_rate_per_second.value_or(0), step.rate_per_second);
    for (const lab::End& end : std::span(step.trials.front().ends).subspan(1)) {
      if (end.latency.quantile(slo.quantile) <= slo.bound) continue;
      warn(
          fmt::format("{0} is over the bound at a rate that holds it; --at {1} would judge by that",
                      in_quotes(end.component), end.component));
    }
  }

  void remark_on(const lab::Load& load, const lab::Tally& tally, const lab::Trial& trial) {
    if (tally.errors > 0) {
      warn(
          "components reported errors, such as bad records, whose tuples are not timed; check "
          "the input, or give --input");
    }
    if (load.burst > 1 && std::abs(trial.offered_per_second / load.per_second - 1) > 0.02) {
      warn(
          "too few bursts fit in --duration, so the offered rate is not --rate; lengthen it, or "
          "lower --burst");
    }
    if (tally.inputs_repeated > 0) {
      warn("the input was too short and was repeated, with the same keys and event times");
    }
    if (tally.abandoned > 0) {
      warn("a trial was stopped with tuples on their way, which count as lost");
    }
    if (trial.due == 0 && !setup_.all_nodes) {
      warn(
          "the spouts are on another node, which knows what was due and unsent; the achieved rate "
          "here is of tuples that arrived");
    }
    if (trial.ends.front().latency.samples() == 0) {
      warn(fmt::format("in a trial, no measured tuple reached {}",
                       in_quotes(trial.ends.front().component)));
    }
  }

  void warn(const std::string& warning) {
    if (std::ranges::count(result_.warnings, warning) == 0) result_.warnings.push_back(warning);
  }

  const TrialSetup& setup_;
  const BenchSettings& settings_;
  const lab::Scratch& scratch_;
  lab::Result& result_;
  std::optional<uint32_t> headline_ = setup_.experiment.headline;  // The same in every trial.
};

}  // namespace

std::set<unsigned> cpus_of(const topo::Plan& plan) {
  std::set<unsigned> cpus;
  for (const std::vector<topo::CorePlan>& cores : plan.cores) {
    for (const topo::CorePlan& core : cores) cpus.insert(core.cpu);
  }
  return cpus;
}

void run_series(const TrialSetup& setup, const BenchSettings& settings, const lab::Scratch& scratch,
                lab::Result& result) {
  Series series(setup, settings, scratch, result);
  settings.is_search() ? series.search() : series.sweep();
}

}  // namespace millrace::cli
