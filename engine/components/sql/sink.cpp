#include "engine/components/sql/sink.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "engine/api/offload.h"
#include "engine/components/flume/base/event.h"
#include "engine/components/remote/exact_sink.h"
#include "engine/components/sql/table.h"
#include "topo/text.h"

namespace millrace::sql {
namespace {

using namespace std::chrono_literals;

constexpr size_t kMaxHeldBytes = 4 * kMiB;
constexpr size_t kBytesPerTuple = 256;
constexpr Duration kTick = 100ms;
constexpr Duration kLongestRetryDelay = 5s;
constexpr Duration kPatienceInStop = 7s;

/// Of JSON, so that a database of any encoding takes it.
std::string in_ascii(std::string_view json) {
  std::string plain;
  while (!json.empty()) {
    const size_t length = std::max<size_t>(topo::utf8_length(json), 1);
    const auto first = static_cast<uint8_t>(json.front());
    uint32_t code = length == 1 ? first : first & (0xffU >> (length + 1));
    for (const char next : json.substr(1, length - 1))
      code = code << 6U | (static_cast<uint8_t>(next) & 0x3fU);
    json.remove_prefix(length);
    if (code > 0xffff) {
      plain += fmt::format("\\u{:04x}", 0xd7c0 + (code >> 10U));
      code = 0xdc00 | (code & 0x3ffU);
    }
    plain += code < 0x80 ? std::string(1, static_cast<char>(code)) : fmt::format("\\u{:04x}", code);
  }
  return plain;
}

/// Makes a payload of the fields that are stored.
class RowMaker {
 public:
  RowMaker(const Options& options, const TaskContext& context) {
    const std::vector<std::string> fields = stored_fields(options, context.inputs().front().fields);
    for (const InputStream& input : context.inputs()) {
      std::vector<size_t>& places = places_.emplace_back();
      for (const std::string& field : fields) places.push_back(input.position_of(field).value());
    }
  }

  void append(const Tuple& input, std::string& to) {
    values_.clear();
    for (const size_t place : places_[input.stream().index]) values_.push_back(input[place]);
    append_payload(values_, to);
  }

 private:
  std::vector<std::vector<size_t>> places_;  // By input.
  std::vector<Value> values_;
};

/// All that waits goes in one transaction. It holds the tuples through an outage.
class PlainSink final : public Bolt {
 public:
  explicit PlainSink(Options options) : options_(std::move(options)) {}

  void prepare(TaskContext& context, Collector& out) override {
    context_ = &context;
    out_ = &out;
    has_dead_letters_ = context.config().has("dead_letter");
    maker_.emplace(options_, context);
    table_.emplace(options_, context.inputs().front().fields);
    offload_.emplace(context);
    context.every(kTick, [this] { send(); });
  }
  void execute(const Tuple& input, Collector& /*out*/) override {
    row_.clear();
    maker_->append(input, row_);
    remote::append_record(as_bytes(row_), waiting_.rows);
    waiting_.tuples.push_back(input.hold());
    if (held_bytes() >= kMaxHeldBytes) context_->pause_input();
  }
  Progress flush(Collector& /*out*/) override {
    send();
    return Progress::done;
  }
  void renew(Collector& out) override {
    for (const Load* const load : {&sending_, &waiting_}) {
      for (const HeldTuple& tuple : load->tuples) out.reset_timeout(tuple);
    }
  }
  void begin_stop() override { stopped_at_ = retry_at_ = context_->now(); }
  Progress finish(Ending /*ending*/, Collector& /*out*/) override {
    send();
    if (held_bytes() == 0) return Progress::done;
    context_->wake_at(context_->now() + kTick);
    return Progress::waiting;
  }
  void cleanup() override {
    if (table_) table_->interrupt();
  }

 private:
  struct Load {
    size_t bytes() const { return 2 * rows.size() + kBytesPerTuple * tuples.size(); }

    std::vector<HeldTuple> tuples;
    std::string rows;
  };

  size_t held_bytes() const { return sending_.bytes() + waiting_.bytes(); }

  void send() {
    if (stopped_at_ != kNever && context_->now() - stopped_at_ > kPatienceInStop)
      table_->interrupt();
    if (offload_->is_busy() || held_bytes() == 0 || context_->now() < retry_at_) return;
    if (sending_.tuples.empty()) std::swap(sending_, waiting_);
    offload_->start([this] { store(); }, [this] { problem_.empty() ? on_stored() : on_outage(); });
  }

  void store() try {
    std::vector<Bytes> rows;
    remote::split_records(sending_.rows, rows);
    table_->transact([&](Database& /*database*/) { rejects_ = table_->store(rows); });
  } catch (const FatalError&) {
    throw;
  } catch (const std::runtime_error& error) {
    problem_ = error.what();
  }

  void on_stored() {
    for (const auto& [index, cause] : rejects_) {
      out_->report_error(cause);
      // Each replay would store the rest of its tree again.
      if (!has_dead_letters_ && context_->is_tracked()) {
        throw FatalError(options_.where("table"), "a row is refused: " + cause,
                         "correct the table, or name a channel as 'dead_letter' under 'config'");
      }
      if (has_dead_letters_) out_->reject(sending_.tuples[index], cause);
    }
    for (const HeldTuple& tuple : std::exchange(sending_, {}).tuples) out_->ack(tuple);
    retry_delay_ = {};
    if (held_bytes() < kMaxHeldBytes) context_->resume_input();
    send();
  }

  void on_outage() {
    out_->report_error(std::exchange(problem_, {}));
    if (stopped_at_ == kNever) {
      retry_delay_ = std::clamp(2 * retry_delay_, kTick, kLongestRetryDelay);
      retry_at_ = context_->now() + retry_delay_;
      return;
    }
    for (Load* const load : {&sending_, &waiting_}) {
      for (const HeldTuple& tuple : std::exchange(*load, {}).tuples) out_->postpone(tuple);
    }
    context_->resume_input();
  }

  Options options_;
  TaskContext* context_ = nullptr;
  Collector* out_ = nullptr;
  bool has_dead_letters_ = false;
  std::optional<RowMaker> maker_;
  std::string row_;
  Load waiting_;
  Instant stopped_at_ = kNever;
  Instant retry_at_{};
  Duration retry_delay_{};

  // The offloaded work's, while it is busy. Tuples stay the task's.
  Load sending_;
  std::optional<Table> table_;
  std::vector<Table::Reject> rejects_;
  std::string problem_;
  std::optional<Offload> offload_;
};

/// A stage's token goes into `millrace_commits` with its rows.
class Transactions final : public remote::Publisher {
 public:
  explicit Transactions(Options options) : options_(std::move(options)) {}

  void attach(const TaskContext& context) override {
    maker_.emplace(options_, context);
    table_.emplace(options_, context.inputs().front().fields);
    layout_ = hash_value(
        fmt::to_string(fmt::join(stored_fields(options_, context.inputs().front().fields), "\n")));
  }
  uint64_t layout() const override { return layout_; }
  void encode(const Tuple& input, std::string& to) override { maker_->append(input, to); }
  void interrupt() override {
    if (table_) table_->interrupt();
  }

  void publish(const remote::Stage& stage) override {
    if (stage.layout != 0 && stage.layout != layout_) {
      throw FatalError(options_.where("columns"),
                       "rows that were staged have other fields, or another order",
                       "run once with the earlier fields in their order");
    }
    if (!has_tables_) table_->transact([this](Database& database) { make_tables(database); });
    has_tables_ = true;
    size_t rejects = 0;
    table_->transact([&](Database& database) {
      // It waits for any transaction that a process which has died left under way.
      const Database::Rows changed = database.run(
          "INSERT INTO millrace_commits (writer, token) VALUES ($1, $2) ON CONFLICT (writer) DO "
          "UPDATE SET token = excluded.token WHERE millrace_commits.token <> excluded.token "
          "RETURNING 1",
          {stage.writer, stage.token});
      if (changed.empty()) return;
      stage.read([&](std::span<const Bytes> rows) {
        for (const auto& [index, cause] : table_->store(rows)) {
          keep_reject(database, rows[index], cause);
          ++rejects;
        }
      });
    });
    if (rejects == 0) return;
    logging::warn(fmt::format("{} rows do not fit {}, and are in 'millrace_rejects'", rejects,
                              in_quotes(options_.text("table"))));
  }

 private:
  void make_tables(Database& database) const {
    // To PostgreSQL, even IF NOT EXISTS takes the right to create.
    if (!Address(options_).is_sqlite() &&
        !database
             .run("SELECT 1 WHERE to_regclass('millrace_commits') IS NOT NULL AND "
                  "to_regclass('millrace_rejects') IS NOT NULL")
             .empty())
      return;
    database.run(
        "CREATE TABLE IF NOT EXISTS millrace_commits (writer BIGINT PRIMARY KEY, token BIGINT NOT "
        "NULL)");
    database.run(
        "CREATE TABLE IF NOT EXISTS millrace_rejects (target TEXT NOT NULL, tuple TEXT NOT NULL, "
        "error TEXT NOT NULL)");
  }

  void keep_reject(Database& database, Bytes row, const std::string& cause) {
    std::vector<Value> values;
    decode_payload(row, values);
    std::string json;
    flume::write_json_object(table_->columns(), values, json);
    database.run("INSERT INTO millrace_rejects (target, tuple, error) VALUES ($1, $2, $3)",
                 {options_.text("table"), in_ascii(json), cause});
  }

  Options options_;
  std::optional<RowMaker> maker_;
  std::optional<Table> table_;
  uint64_t layout_ = 0;
  bool has_tables_ = false;
};

void check_columns(const Options& options, std::span<const StreamSpec> inputs) {
  const std::vector<std::string> fields = stored_fields(options, inputs.front().fields);
  if (fields.empty())
    throw flume::OptionError("columns", "it must store a column", "list them in 'columns'");
  for (const StreamSpec& input : inputs) {
    for (const std::string& field : fields) {
      if (std::ranges::count(input.fields, field) > 0) continue;
      throw flume::OptionError(
          "columns",
          fmt::format("{} has no field {}", in_quotes(input.component), in_quotes(field)),
          suggest(field, input.fields));
    }
  }
  const Table table(options, inputs.front().fields);
  for (const std::string& column : flume::list_or_empty(options, "key")) {
    if (std::ranges::count(table.columns(), column) == 0)
      throw flume::OptionError("key", in_quotes(column) + " is not among its columns",
                               suggest(column, table.columns()));
  }
}

TaskFactory configure(const Options& options) {
  return {.make_bolt = [options] {
    return remote::make_exact_or_plain([=] { return std::make_unique<Transactions>(options); },
                                       [=] { return std::make_unique<PlainSink>(options); });
  }};
}

}  // namespace

ComponentType sql_sink() {
  const flume::OptionSpecs own{
      flume::required(flume::text_option(
          "table", "It must exist. A dot parts a schema from it, and letter case counts.")),
      flume::mapping_option(
          "columns", "Each with its field. Otherwise every field goes to the column of its name."),
      flume::list_option(
          "key",
          "The columns of a unique index. A row whose key is there already replaces that one."),
      flume::count_option("batch_size",
                          "The most rows in one round trip. Several share a transaction.", "1000",
                          1, 100'000)};
  ComponentSpec spec =
      flume::sink_spec("sql", "Inserts or upserts a row for each tuple, in SQLite or PostgreSQL.",
                       flume::joined(Address::options(), own));
  spec.exactly_once_obstacle = no_obstacle;
  spec.check = [](const Options& options, std::span<const StreamSpec> inputs, Diagnostics& found) {
    if (inputs.empty()) return;
    flume::checked_by([&](const Options& /*same*/) { check_columns(options, inputs); })(
        options, inputs, found);
  };
  spec.staged_file = remote::Stage::file_in_note;
  spec.host_paths = Address::host_paths;
  return {spec, configure};
}

}  // namespace millrace::sql
