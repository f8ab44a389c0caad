// What `csv` and `jsonl` share: a spout that runs a decoder over each file.
#pragma once

#include "engine/api/component.h"
#include "engine/components/records/record_decoder.h"

namespace millrace::components {

using DecoderFactory = std::function<std::unique_ptr<RecordDecoder>(const std::string& file)>;

/// With the options `path`, `rate` and `fields`, and their checks.
ComponentSpec record_spout_spec(std::string type, std::string help, std::string_view fields_help);
TaskFactory record_spout_factory(const Options& options, DecoderFactory make_decoder);

}  // namespace millrace::components
