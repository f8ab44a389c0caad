#include "alloc/histogram.h"

#include <cmath>

namespace millrace {

void Histogram::merge(const Histogram& other) {
  for (size_t bucket = 0; bucket < counts_.size(); ++bucket) {
    counts_[bucket] += other.counts_[bucket];
  }
  samples_ += other.samples_;
  max_ = std::max(max_, other.max_);
}

Duration Histogram::upper_end(size_t bucket) {
  const size_t shift = std::max(bucket >> kPrecisionBits, size_t{1}) - 1;
  const uint64_t leading_bits = bucket - (shift << kPrecisionBits);
  return Duration(((leading_bits + 1) << shift) - 1);
}

Duration Histogram::quantile(double fraction) const {
  const auto rank = static_cast<uint64_t>(std::ceil(fraction * static_cast<double>(samples_)));
  uint64_t seen = 0;
  for (size_t bucket = 0; bucket + 1 < counts_.size(); ++bucket) {
    seen += counts_[bucket];
    if (seen > 0 && seen >= rank) return std::min(upper_end(bucket), max_);
  }
  return max_;
}

std::vector<Histogram::Bucket> Histogram::buckets() const {
  std::vector<Bucket> used;
  for (size_t bucket = 0; bucket < counts_.size(); ++bucket) {
    if (counts_[bucket] > 0) used.push_back({upper_end(bucket), counts_[bucket]});
  }
  if (!used.empty()) used.back().latency = max_;
  return used;
}

}  // namespace millrace
