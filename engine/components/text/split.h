#pragma once

#include "engine/api/component.h"

namespace millrace::components {

ComponentType split_component();

}  // namespace millrace::components
