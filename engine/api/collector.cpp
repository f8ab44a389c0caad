#include "engine/api/collector.h"

#include <stdexcept>

namespace millrace {

void Collector::throw_settled_anchor() {
  throw std::logic_error(
      "an emit is anchored to a tuple that was already acked or failed; emit first");
}

}  // namespace millrace
