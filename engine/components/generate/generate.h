#pragma once

#include "engine/api/component.h"

namespace millrace::components {

ComponentType generate_component();

}  // namespace millrace::components
