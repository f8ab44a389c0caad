#pragma once

#include "engine/api/component.h"

namespace millrace::components {

ComponentType window_component();

}  // namespace millrace::components
