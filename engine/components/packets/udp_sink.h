#pragma once

#include "engine/api/component.h"

namespace millrace::components {

ComponentType udp_sink_component();

}  // namespace millrace::components
