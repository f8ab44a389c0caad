// Every kind of window against a model that keeps each window's tuples in full.
#include <map>
#include <numeric>

#include "engine/components/windows/timed_bolt.h"
#include "tests/engine/components/windows/rig.h"

namespace millrace::components::test {
namespace {

constexpr unsigned kSeeds = 150;
constexpr int kTuples = 250;
const Inputs kInput = {{"t", "k", "v"}};
const std::string kCommon =
    "by: [k], compute: {n: count, c: count(v), s: sum(v), lo: min(v), hi: max(v), m: mean(v), "
    "f: first(v), l: last(v), q: median(v)}, ";

struct Sample {
  int64_t time;
  int64_t key;
  Value value;
  int arrival;
};
using Samples = std::vector<Sample>;

Sample random_sample(std::mt19937& random, int64_t time, int arrival) {
  return {time, between(random, 0, 3), random() % 6 == 0 ? Value() : between(random, -20, 20),
          arrival};
}

std::string row_of(int64_t start, int64_t end, Samples samples) {
  std::ranges::sort(samples, {},
                    [](const Sample& one) { return std::pair(one.time, one.arrival); });
  std::vector<int64_t> values;
  for (const Sample& sample : samples) {
    if (!sample.value.is_null()) values.push_back(sample.value.as_int());
  }
  std::vector<Value> row{start, end, samples.front().key, samples.size(), values.size()};
  if (!values.empty()) {
    const int64_t first = values.front();
    const int64_t last = values.back();
    const int64_t sum = std::accumulate(values.begin(), values.end(), int64_t{0});
    std::ranges::sort(values);
    const size_t size = values.size();
    row.insert(row.end(),
               {sum, values.front(), values.back(), static_cast<double>(sum) / size, first, last,
                static_cast<double>(values[(size - 1) / 2] + values[size / 2]) / 2});
  }
  row.resize(12);
  return json_of(row);
}

struct GridModel {
  bool add(const Sample& sample, int64_t frontier) {
    bool is_in_any = false;
    bool is_counted = false;
    for (int64_t start = align_down(sample.time, slide); start + length > sample.time;
         start -= slide) {
      is_in_any = true;
      if (start + length <= frontier) continue;
      is_counted = true;
      windows[{start, sample.key}].push_back(sample);
    }
    return is_counted || !is_in_any;
  }
  Texts rows(int64_t frontier) const {
    Texts all;
    for (const auto& [name, samples] : windows) {
      const int64_t end = name.first + length;
      if (end <= frontier) all.push_back(row_of(name.first, end, samples));
    }
    return all;
  }

  int64_t length;
  int64_t slide;
  std::map<std::pair<int64_t, int64_t>, Samples> windows{};
};

struct SessionModel {
  struct Session {
    int64_t start;
    int64_t end;
    Samples samples;
  };

  bool add(const Sample& sample, int64_t frontier) {
    std::vector<Session>& all = sessions[sample.key];
    Session merged{sample.time, sample.time + gap, {sample}};
    bool is_open = merged.end > frontier;
    for (const Session& one : all) {
      if (one.end <= frontier && sample.time < one.end) return false;
      is_open = is_open || (one.start <= sample.time && sample.time < one.end);
    }
    if (!is_open) return false;
    std::erase_if(all, [&](const Session& one) {
      if (one.end <= sample.time || one.start >= sample.time + gap) return false;
      merged.start = std::min(merged.start, one.start);
      merged.end = std::max(merged.end, one.end);
      merged.samples.insert(merged.samples.end(), one.samples.begin(), one.samples.end());
      return true;
    });
    all.push_back(merged);
    return true;
  }
  Texts rows(int64_t frontier) const {
    Texts all;
    for (const auto& [key, ones] : sessions) {
      for (const Session& one : ones) {
        if (one.end <= frontier) all.push_back(row_of(one.start, one.end, one.samples));
      }
    }
    return all;
  }

  int64_t gap;
  std::map<int64_t, std::vector<Session>> sessions{};
};

/// Ends the input or stops, and expects the model's rows in the order of their ends.
template <typename Model>
void expect_rows(Rig& rig, const Model& model, int64_t frontier, bool stops) {
  rig.end(stops ? Ending::stopped : Ending::end_of_input);
  std::vector<int64_t> ends;
  for (const Emitted& tuple : rig.out.emitted) {
    if (tuple.message.route.stream == StreamId{}) ends.push_back(tuple.values()[1].as_int());
  }
  EXPECT_TRUE(std::ranges::is_sorted(ends));
  EXPECT_EQ(sorted(rig.take()), sorted(model.rows(stops ? frontier : INT64_MAX)));
  EXPECT_EQ(rig.out.acked.size(), kTuples);
}

template <typename Model>
void check_event_time(std::mt19937& random, const std::string& options, Model model) {
  const int64_t lag = between(random, 0, 30);
  const int64_t disorder = between(random, 0, 90);
  Rig rig("window", fmt::format("{}{}, time: t, lag: {}ms", kCommon, options, lag), kInput);
  int64_t now = -300;
  int64_t frontier = INT64_MIN;
  Texts late;
  for (int i = 0; i < kTuples; ++i) {
    now += random() % 50 == 0 ? between(random, 50, 1'000'000'000) : between(random, 0, 4);
    const Sample sample = random_sample(random, now - between(random, 0, disorder), i);
    rig.execute({sample.time, sample.key, sample.value}, i);
    if (!model.add(sample, frontier))
      late.push_back(json_of({sample.time, sample.key, sample.value}));
    if (random() % 3 == 0) {
      frontier = now - lag;
      rig.watermark(now * 1ms);
    }
    rig.disturb(random);
  }
  expect_rows(rig, model, frontier, random() % 4 == 0);
  EXPECT_EQ(rig.take(kLate), late);
  EXPECT_EQ(rig.metric("late"), late.size());
}

template <typename Model>
void check_processing_time(std::mt19937& random, const std::string& options, Model model) {
  Rig rig("window", kCommon + options, kInput);
  const auto now = [&] { return Duration(windows::wall_time_at(rig.context.now())); };
  rig.context.advance(1s - now() % 1s);
  for (int i = 0; i < kTuples; ++i) {
    rig.context.advance(between(random, 0, 1) * between(random, 0, 12) * 1ms);
    const Sample sample = random_sample(random, now() / 1ms, i);
    rig.execute({"not a time", sample.key, sample.value}, i);
    ASSERT_TRUE(model.add(sample, sample.time));
    rig.disturb(random);
  }
  rig.context.advance(7ms);
  expect_rows(rig, model, now() / 1ms, random() % 2 == 0);
  EXPECT_THAT(rig.out.emitted, IsEmpty());
}

template <typename Check>
void for_each_seed(const Check& check) {
  for (unsigned seed = 0; seed < kSeeds && !::testing::Test::HasFailure(); ++seed) {
    SCOPED_TRACE(fmt::format("seed {}", seed));
    std::mt19937 random(seed);
    check(random);
  }
}

TEST(WindowModel, Tumbling) {
  for_each_seed([](std::mt19937& random) {
    const int64_t length = between(random, 1, 50);
    const std::string options = fmt::format("length: {}ms", length);
    check_event_time(random, options, GridModel{length, length});
    check_processing_time(random, options, GridModel{length, length});
  });
}

TEST(WindowModel, SlidingAndHopping) {
  for_each_seed([](std::mt19937& random) {
    const GridModel model{between(random, 1, 70), between(random, 1, random() % 2 == 0 ? 5 : 50)};
    const std::string options = fmt::format("length: {}ms, slide: {}ms", model.length, model.slide);
    check_event_time(random, options, model);
    check_processing_time(random, options, model);
  });
}

TEST(WindowModel, Sessions) {
  for_each_seed([](std::mt19937& random) {
    const SessionModel model{between(random, 1, 25)};
    check_event_time(random, fmt::format("gap: {}ms", model.gap), model);
    check_processing_time(random, fmt::format("gap: {}ms", model.gap), model);
  });
}

TEST(WindowModel, ByCount) {
  for_each_seed([](std::mt19937& random) {
    const int64_t length = between(random, 1, 20);
    const int64_t slide = random() % 4 == 0 ? length : between(random, 1, 12);
    const bool stops = random() % 4 == 0;
    Rig rig("window", fmt::format("{}length: {}, slide: {}", kCommon, length, slide), kInput);
    std::map<int64_t, Samples> by_key;
    for (int i = 0; i < kTuples; ++i) {
      const Sample sample = random_sample(random, 0, i);
      by_key[sample.key].push_back(sample);
      rig.execute({0, sample.key, sample.value});
      rig.disturb(random);
    }
    Texts expected;
    for (const auto& [key, all] : by_key) {
      const int64_t size = std::ssize(all);
      for (int64_t end = slide; end - length < size && (!stops || end <= size); end += slide) {
        const int64_t start = std::max<int64_t>(end - length, 0);
        expected.push_back(
            row_of(start, end, {all.begin() + start, all.begin() + std::min(end, size)}));
      }
    }
    rig.end(stops ? Ending::stopped : Ending::end_of_input);
    EXPECT_EQ(sorted(rig.take()), sorted(expected));
  });
}

}  // namespace
}  // namespace millrace::components::test
