#pragma once

#include <optional>
#include <string>

#include "engine/components/records/field_types.h"

namespace millrace::components {

/// Works out whether one file writes 1.5 or 1,5, and reads its numbers accordingly.
class DecimalMark {
 public:
  /// `usual` is what files with this separator mostly have.
  DecimalMark(std::optional<Notation> given, std::optional<Notation> usual)
      : known_(given), usual_(usual), is_given_(given.has_value()) {}

  /// Takes a number from the first rows into account. Then call conclude(), once.
  void survey(std::string_view text, FieldType type);
  void conclude();

  /// False, with `error` set, unless `text` is surely one number of the field's type.
  bool read(std::string_view text, const DeclaredField& field, Value& value, std::string& error);

 private:
  /// What one number says about its file.
  struct Evidence {
    std::optional<Notation> notation{};
    bool is_ambiguous = false;  // It reads two ways. `notation`, if any, is only the usual one.
  };

  Evidence weigh(std::string_view text, FieldType type) const;
  std::string describe(Misfit misfit, const DeclaredField& field, std::string_view text) const;

  std::optional<Notation> known_;
  std::optional<Notation> usual_;
  bool is_given_;
  bool is_mixed_ = false;
  size_t points_ = 0;
  size_t commas_ = 0;
  size_t usual_looking_ = 0;
};

}  // namespace millrace::components
