#pragma once

#include <iosfwd>
#include <string>

#include "topo/spec.h"

namespace millrace::cli {

/// `millrace components`: one line for each type, or all about `type` if it is not empty. With
/// `markdown` and no type, the whole of docs/components.md.
int components(const std::string& type, bool markdown, const topo::Catalog& catalog,
               std::ostream& out, std::ostream& err);

}  // namespace millrace::cli
