#pragma once

#include "engine/api/component.h"

namespace millrace::components {

ComponentType pack_component();

}  // namespace millrace::components
