#pragma once

#include "engine/api/component.h"

namespace millrace::components {

ComponentType map_component();

}  // namespace millrace::components
