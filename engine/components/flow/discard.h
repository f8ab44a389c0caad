#pragma once

#include "engine/api/component.h"

namespace millrace::components {

ComponentType discard_component();

}  // namespace millrace::components
