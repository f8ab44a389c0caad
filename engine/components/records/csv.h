#pragma once

#include "engine/api/component.h"

namespace millrace::components {

ComponentType csv_component();

}  // namespace millrace::components
