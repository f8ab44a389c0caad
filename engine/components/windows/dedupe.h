#pragma once

#include "engine/api/component.h"

namespace millrace::components {

ComponentType dedupe_component();

}  // namespace millrace::components
