#pragma once

#include "engine/api/component.h"

namespace millrace::components {

ComponentType tcp_component();

}  // namespace millrace::components
