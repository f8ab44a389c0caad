#pragma once

#include "engine/api/component.h"

namespace millrace::components {

ComponentType count_component();

}  // namespace millrace::components
