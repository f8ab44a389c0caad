#pragma once

#include "engine/api/component.h"

namespace millrace::components {

ComponentType unpack_component();

}  // namespace millrace::components
