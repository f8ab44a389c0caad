#pragma once

#include <vector>

#include "engine/api/component.h"

namespace millrace::components {

std::vector<ComponentType> built_in_components();

}  // namespace millrace::components
