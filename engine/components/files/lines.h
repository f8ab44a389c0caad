#pragma once

#include "engine/api/component.h"

namespace millrace::components {

ComponentType lines_component();

}  // namespace millrace::components
