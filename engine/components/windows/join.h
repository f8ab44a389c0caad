#pragma once

#include "engine/api/component.h"

namespace millrace::components {

ComponentType join_component();

}  // namespace millrace::components
