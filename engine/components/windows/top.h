#pragma once

#include "engine/api/component.h"

namespace millrace::components {

ComponentType top_component();

}  // namespace millrace::components
