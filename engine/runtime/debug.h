// The log lines of a component whose config has `debug`.
#pragma once

#include <string_view>

#include "engine/api/context.h"

namespace millrace::runtime {

void log_emit(const TaskContext& task, const topo::StreamSpec& stream, Values values,
              TaskIds receivers);
/// `verb` is what the task does with it, such as "acks".
void log_input(const TaskContext& task, std::string_view verb, const Tuple& input);
void log_result(const TaskContext& task, std::string_view verb, MessageId message);

}  // namespace millrace::runtime
