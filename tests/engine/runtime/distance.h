#pragma once

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "tests/engine/runtime/rig.h"

namespace millrace::testing {

/// A suite whose tests run three times: within a core, across cores, and across DPDK.
class AtEachDistance : public ::testing::TestWithParam<Distance> {
 protected:
  /// In `yaml`, NEAR and FAR stand for the keys that place a component.
  cli::Ending run(std::string yaml) {
    const Places places(GetParam());
    for (const auto& [name, keys] : {std::pair{"NEAR", places.near}, {"FAR", places.far}}) {
      for (size_t at = 0; (at = yaml.find(name, at)) != std::string::npos;) {
        yaml.replace(at, std::string_view(name).size(), keys);
      }
    }
    return rig.run(places.nodes + yaml);
  }

  void run_to_end(const std::string& yaml) {
    const cli::Ending ending = run(yaml);
    ASSERT_EQ(ending.outcome, Outcome::finished) << ending.error;
  }

  Rig rig;
};

}  // namespace millrace::testing

#define MILLRACE_AT_EACH_DISTANCE(suite)                                                           \
  INSTANTIATE_TEST_SUITE_P(                                                                        \
      , suite, ::testing::Values(Distance::same_core, Distance::other_core, Distance::other_node), \
      [](const auto& test) { return name_of(test.param); })
