#include "engine/components/flume/sources/deserializers.h"

#include <fmt/format.h>

#include "engine/components/flume/avro/container.h"
#include "engine/components/flume/avro/schema.h"
#include "engine/components/flume/text/charset.h"

namespace millrace::flume {
namespace {

constexpr size_t kPieceBytes = 128 * kKiB;
constexpr size_t kMaxBytesPerCharacter = 4;

BadBytes policy_of(const Options& options) {
  const std::string& name = options.text("on_bad_bytes");
  if (name == "keep" || name == "fail") return name == "keep" ? BadBytes::keep : BadBytes::fail;
  return name == "replace" ? BadBytes::replace : BadBytes::ignore;
}

class Lines final : public Deserializer {
 public:
  Lines(const Options& options, const OpenFile& file)
      : file_(file),
        input_(options, "input_charset"),
        output_(options, "output_charset"),
        policy_(policy_of(options)),
        max_characters_(amount(options, "max_line_chars")) {}

  std::optional<uint64_t> read(uint64_t offset, Headers& headers, EventBatch& to) override {
    if (!bom_bytes_) {
      read_at(file_.descriptor, file_.path, 0, 4, piece_);
      bom_bytes_ = input_.follow_bom(piece_);
    }
    offset = std::max<uint64_t>(offset, *bom_bytes_);
    const size_t wanted = kPieceBytes + kMaxBytesPerCharacter * max_characters_;
    read_at(file_.descriptor, file_.path, offset, wanted, piece_);
    if (piece_.empty()) return std::nullopt;
    const bool is_last = piece_.size() < wanted;
    const size_t whole = whole_lines(piece_);
    size_t used =
        decode(is_last || whole == 0 ? piece_.size() : whole, is_last || whole > 0, offset);
    std::string_view rest = text_;
    for (size_t end = 0; (end = rest.find('\n')) != std::string_view::npos;
         rest.remove_prefix(end + 1)) {
      add(add_full_parts(rest.substr(0, end), headers, to), headers, to);
    }
    rest = add_full_parts(rest, headers, to);
    if (!is_last && input_.is_utf8() && used == text_.size() && rest.size() < used)
      return offset + used - rest.size();
    if (!rest.empty()) add(rest, headers, to);
    return offset + used;
  }

 private:
  /// The bytes up to and with the last line end.
  size_t whole_lines(std::string_view bytes) const {
    const std::string& newline = input_.newline();
    size_t at = bytes.rfind(newline);
    while (at != std::string_view::npos && at % newline.size() != 0)
      at = bytes.rfind(newline, at - 1);
    return at == std::string_view::npos ? 0 : at + newline.size();
  }

  /// Returns the bytes that went into `text_`. The lines before a bad byte come first.
  size_t decode(size_t bytes, bool is_whole, uint64_t offset) {
    text_.clear();
    const auto [used, is_bad] = input_.decode({piece_.data(), bytes}, is_whole, policy_, text_);
    if (!is_bad) return used;
    if (const size_t good = whole_lines({piece_.data(), used})) return decode(good, true, offset);
    throw std::runtime_error(fmt::format(
        "byte {} is not of its character set; name the right one, or another policy for bad bytes",
        offset + used));
  }

  /// Returns what is left of the line.
  std::string_view add_full_parts(std::string_view line, const Headers& headers, EventBatch& to) {
    while (line.size() >= max_characters_) {
      const size_t most = kMaxBytesPerCharacter * max_characters_;
      const size_t bytes = bytes_of_characters(line.substr(0, most), max_characters_);
      if (bytes == line.size() && count_characters(line) < max_characters_) break;
      add(std::exchange(line, line.substr(bytes)).substr(0, bytes), headers, to);
    }
    return line;
  }

  void add(std::string_view line, const Headers& headers, EventBatch& to) {
    if (output_.is_utf8()) return to.add(headers, line);
    body_.clear();
    output_.encode(line, body_);
    to.add(headers, body_);
  }

  const OpenFile& file_;
  Charset input_;
  Charset output_;
  BadBytes policy_;
  size_t max_characters_;
  std::optional<size_t> bom_bytes_;
  std::string piece_;
  std::string text_;
  std::string body_;
};

class Blobs final : public Deserializer {
 public:
  Blobs(const Options& options, const OpenFile& file)
      : file_(file), max_bytes_(amount(options, "max_blob")) {}

  std::optional<uint64_t> read(uint64_t offset, Headers& headers, EventBatch& to) override {
    const auto size = static_cast<uint64_t>(stat_of(file_.descriptor, file_.path).st_size);
    std::string blob;
    read_at(file_.descriptor, file_.path, offset,
            std::min<uint64_t>(max_bytes_, size - std::min(size, offset)), blob);
    if (blob.empty()) return std::nullopt;
    to.add(headers, blob);
    return offset + blob.size();
  }

 private:
  const OpenFile& file_;
  size_t max_bytes_;
};

/// A position is that of the marker before a block.
class AvroRecords final : public Deserializer {
 public:
  AvroRecords(const Options& options, const OpenFile& file)
      : file_(file), is_literal_(options.text("schema_header") == "literal") {}

  std::optional<uint64_t> read(uint64_t offset, Headers& headers, EventBatch& to) override {
    if (!schema_) {
      first_marker_ =
          parse_at(0, [&](avro::Reader& in) { container_.emplace(in); }) - avro::kSyncBytes;
      schema_.emplace(container_->metadata("avro.schema"));
      header_ =
          is_literal_ ? std::string(container_->metadata("avro.schema")) : schema_->fingerprint();
    }
    const uint64_t start = std::max(offset, first_marker_) + avro::kSyncBytes;
    if (start >= static_cast<uint64_t>(stat_of(file_.descriptor, file_.path).st_size))
      return std::nullopt;
    avro::Container::Block block{};
    const uint64_t end =
        parse_at(start, [&](avro::Reader& in) { block = container_->read_block(in); });
    headers.set(is_literal_ ? "flume.avro.schema.literal" : "flume.avro.schema.hash", header_);
    avro::Reader records(block.data);
    for (; block.count > 0; --block.count) {
      if (to.bytes() > 4 * avro::kMaxBlockBytes)
        throw avro::Malformed("a block makes over 256 MiB of events");
      to.add(headers, schema_->take_datum(records));
    }
    if (!records.rest().empty()) throw avro::Malformed("a block does not fit the schema");
    return end - avro::kSyncBytes;
  }

 private:
  /// Reads as much as `parse` needs, and returns where that ended.
  uint64_t parse_at(uint64_t offset, auto parse) {
    for (size_t wanted = 4 * kKiB;; wanted *= 4) {
      read_at(file_.descriptor, file_.path, offset, wanted, bytes_);
      try {
        avro::Reader in(bytes_);
        parse(in);
        return offset + bytes_.size() - in.rest().size();
      } catch (const avro::CutShort&) {
        if (bytes_.size() < wanted) throw;
        if (wanted >= avro::kMaxBlockBytes) throw avro::Malformed("a block has over 64 MiB");
      }
    }
  }

  const OpenFile& file_;
  bool is_literal_;
  std::optional<avro::Container> container_;
  std::optional<avro::Schema> schema_;
  uint64_t first_marker_ = 0;
  std::string header_;
  std::string bytes_;
};

}  // namespace

OptionSpecs deserializer_options() {
  return {
      choice_option("format", "An event is a line, a record of an Avro file, or a whole file.",
                    {"line", "avro", "blob"}),
      count_option("max_line_chars",
                   "A line of more characters becomes several events. A CR is kept.", "2048", 1,
                   3e6),
      text_option("input_charset", "Of the files' lines.", "UTF-8"),
      text_option("output_charset", "Of the bodies.", "UTF-8"),
      choice_option("on_bad_bytes", "With `fail`, the file is read no further, and stays.",
                    {"fail", "replace", "ignore", "keep"}),
      choice_option("schema_header", "An Avro record gets `flume.avro.schema.hash` or `.literal`.",
                    {"hash", "literal"}),
      size_option("max_blob", "A larger file becomes several events.", "15MiB", 1, kMaxBodyBytes)};
}

std::unique_ptr<Deserializer> make_deserializer(const Options& options, const OpenFile& file) {
  if (options.text("format") == "avro") return std::make_unique<AvroRecords>(options, file);
  if (options.text("format") == "blob") return std::make_unique<Blobs>(options, file);
  return std::make_unique<Lines>(options, file);
}

}  // namespace millrace::flume
