#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "engine/components/records/field_types.h"

namespace millrace::components {

/// Takes declared fields from JSON objects, one text at a time. It allocates only for a text that
/// is larger than any before, and to describe a bad one. For one thread.
///
/// A name with dots is a path through objects and arrays (`user.tags.0`), or a key with those dots.
/// A key in other letter case matches if it is the only one. A missing key counts as null. Numbers
/// and bools may come as strings, and a string as an integer. `any` gives lists and maps.
class JsonExtractor {
 public:
  explicit JsonExtractor(const DeclaredFields& fields);
  ~JsonExtractor();

  /// False if `json` is not a valid object with those fields.
  [[nodiscard]] bool extract(std::string_view json);
  /// In the declared order. They last until the next extract(), and do not view its text.
  Values values() const;
  /// After a failure: "what is wrong; what to write instead".
  const std::string& error() const;
  /// Whether the last text was a valid object, with the fields or not.
  bool was_object() const;

 private:
  class Parser;
  std::unique_ptr<Parser> parser_;
};

bool is_valid_utf8(std::string_view text);

}  // namespace millrace::components
