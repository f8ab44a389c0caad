#pragma once

#include "engine/api/component.h"

namespace millrace::components {

ComponentType filter_component();

}  // namespace millrace::components
