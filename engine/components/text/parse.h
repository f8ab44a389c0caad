#pragma once

#include "engine/api/component.h"

namespace millrace::components {

ComponentType parse_component();

}  // namespace millrace::components
