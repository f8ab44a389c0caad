#pragma once

#include "engine/api/component.h"

namespace millrace::components {

ComponentType jsonl_component();

}  // namespace millrace::components
