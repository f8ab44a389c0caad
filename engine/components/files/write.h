#pragma once

#include "engine/api/component.h"

namespace millrace::components {

ComponentType write_component();

}  // namespace millrace::components
