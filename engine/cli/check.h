#pragma once

#include "engine/cli/load.h"

namespace millrace::cli {

/// `millrace check`. A path that would fail is a warning, as the file may be for another host.
int check(const Source& source, const topo::Catalog& catalog, std::ostream& out, std::ostream& err);

}  // namespace millrace::cli
