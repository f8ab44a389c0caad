// Reading what a bolt with an `errors` stream has emitted.
#pragma once

#include "engine/components/built_in.h"
#include "engine/components/files/json_text.h"
#include "tests/engine/components/support.h"

namespace millrace::components::test {

/// Each tuple on `stream`, as a JSON array.
inline Texts rows(const BoltTask& task, uint32_t stream = 0) {
  Texts all;
  for (const Emitted& tuple : task.out.emitted) {
    if (tuple.message.route.stream != StreamId{stream}) continue;
    const std::vector<Value> values = tuple.values();
    append_json(Value::list(values), all.emplace_back());
  }
  return all;
}

inline Texts bad_rows(const BoltTask& task) { return rows(task, 1); }

/// `code` as a YAML string that keeps its line ends.
inline std::string yaml(std::string_view code) {
  std::string quoted;
  append_json_string(code, quoted);
  return quoted;
}

inline auto only_problem(const std::string& part) { return ElementsAre(HasSubstr(part)); }

/// The first stream that a built-in bolt with `options` derives from `fields`.
inline StreamSpec first_output(const std::string& type, const Options& options, Texts fields) {
  const std::vector<StreamSpec> inputs{{.fields = std::move(fields)}};
  for (const ComponentType& each : built_in_components()) {
    if (each.spec.type == type) return each.spec.derived_outputs(options, inputs).front();
  }
  throw std::out_of_range(type);
}

}  // namespace millrace::components::test
