#pragma once

#include "engine/api/component.h"

namespace millrace::components {

ComponentType udp_spout_component();

}  // namespace millrace::components
