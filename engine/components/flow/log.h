#pragma once

#include "engine/api/component.h"

namespace millrace::components {

ComponentType log_component();

}  // namespace millrace::components
