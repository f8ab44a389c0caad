#pragma once

#include "engine/api/component.h"

namespace millrace::components {

ComponentType pcap_component();

}  // namespace millrace::components
