// A row holds the tuples of one put. They are numbered, and each reader has the number of its next.
#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>

#include <algorithm>
#include <condition_variable>
#include <filesystem>
#include <mutex>
#include <thread>

#include "engine/base/files.h"
#include "engine/channel/patient_gate.h"
#include "engine/channel/remote/remote_channel.h"
#include "engine/components/remote/stage.h"
#include "engine/components/remote/text.h"
#include "engine/components/sql/database.h"

namespace millrace::channel {
namespace {

using namespace std::chrono_literals;
using sql::Database;

constexpr const char* kLane = "next";
constexpr Duration kLongestFetch = 100ms;
constexpr Duration kPatienceForLock = 3s;

class SqlBackend final : public Backend {
 public:
  explicit SqlBackend(const Setup& setup)
      : address_(setup.options),
        where_(setup.options.where()),
        name_(setup.options.has("queue") ? setup.options.text("queue") : setup.name),
        readers_(setup.readers) {
    if (address_.is_sqlite()) lock_file();
    transact([&](Database& database) { make_tables(database); });
    transact([&](Database& database) { load(database, setup); });
  }

  const std::optional<Memo>& found() const override { return found_; }
  bool has_consumed(size_t reader) const override { return has_consumed_.at(reader); }
  std::unique_ptr<remote::Feed> make_feed(size_t reader) override {
    return std::make_unique<Feed>(*this, reader);
  }
  uint64_t backlog() const override {
    return static_cast<uint64_t>(std::max<int64_t>(end_ - floor_, 0));
  }
  void interrupt() override { is_interrupted_ = true; }

  void put(std::span<const Bytes> payloads, const Memo* memo, bool is_retry) override {
    // A put that failed may have been stored all the same, so only its retry may have its numbers.
    if (!is_retry) first_of_put_ = end_of_put_;
    end_of_put_ = first_of_put_ + std::ssize(payloads);
    std::string records;
    for (const Bytes payload : payloads) remote::append_record(payload, records);
    transact([&](Database& database) {
      if (!payloads.empty()) {
        database.run(
            "INSERT INTO millrace_batches (queue, next_tuple, records) VALUES ($1, $2, $3) ON "
            "CONFLICT DO NOTHING",
            {name_, end_of_put_, as_bytes(records)});
      }
      if (memo != nullptr) store(database, *memo);
    });
    const std::scoped_lock lock(news_mutex_);
    end_ = end_of_put_;
    news_.notify_all();
  }

  void close(const Memo& memo) override {
    transact([&](Database& database) {
      store(database, memo);
      if (memo.is_finished)
        database.run("UPDATE millrace_readers SET has_moved = 0 WHERE queue = $1", {name_});
    });
  }

 private:
  class Feed final : public remote::Feed {
   public:
    Feed(SqlBackend& backend, size_t reader)
        : backend_(backend), reader_(reader), next_(backend.positions_.at(reader)) {}

    void attach(const TaskContext& /*context*/, std::optional<remote::Offsets> stored) override {
      if (stored && stored->contains(kLane))
        next_ = std::clamp((*stored)[kLane], next_, backend_.end_.load());
    }
    void fetch(remote::Parcel& parcel) override {
      {
        std::unique_lock lock(backend_.news_mutex_);
        backend_.news_.wait_for(lock, kLongestFetch, [this] {
          return next_ < backend_.end_ || backend_.has_input_ended ||
                 std::exchange(is_woken_, false);
        });
      }
      const bool has_ended = backend_.has_input_ended;
      if (next_ < backend_.end_) backend_.read(next_, parcel);
      parcel.is_last = has_ended && next_ >= backend_.end_;
    }
    void commit(const remote::Offsets& offsets) override {
      backend_.move(reader_, offsets.at(kLane));
    }
    void wake() override {
      const std::scoped_lock lock(backend_.news_mutex_);
      is_woken_ = true;
      backend_.news_.notify_all();
    }

   private:
    SqlBackend& backend_;
    size_t reader_;
    int64_t next_;
    bool is_woken_ = false;
  };

  [[noreturn]] void refuse_second_user() const {
    throw std::runtime_error(fmt::format(
        "another process has the queue {}; stop it, or name another 'queue'", in_quotes(name_)));
  }

  void lock_file() {
    make_directory(std::filesystem::absolute(address_.file).parent_path());
    const std::string path = fmt::format("{}-{:016x}.lock", address_.file, hash_value(name_));
    lock_ = FileDescriptor(open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0600));
    if (!lock_.is_open()) throw_file_error("create", path);
    if (flock(lock_.get(), LOCK_EX | LOCK_NB) != 0) refuse_second_user();
    // Not by `open`: closing that would drop the locks that SQLite has for another channel.
    if (mknod(address_.file.c_str(), S_IFREG | 0600, 0) != 0 && errno != EEXIST)
      throw_file_error("create", address_.file);
    sync_directory(std::filesystem::absolute(address_.file).parent_path());
  }

  std::unique_ptr<Database> connect() const {
    std::unique_ptr<Database> database = Database::open(address_, is_interrupted_);
    if (address_.is_sqlite()) {
      database->run("PRAGMA auto_vacuum = FULL");
      database->run("PRAGMA journal_mode = WAL");
    } else {
      // The server takes a moment to notice that a process was killed, and longer for a host.
      database->run("SET tcp_keepalives_idle = 10");
      database->run("SET tcp_keepalives_interval = 2");
      const Instant end = Clock::now() + kPatienceForLock;
      while (
          database
              ->run("SELECT 1 WHERE pg_try_advisory_lock(hashtext(current_schema()), hashtext($1))",
                    {name_})
              .empty()) {
        if (Clock::now() > end) refuse_second_user();
        std::this_thread::sleep_for(50ms);
      }
    }
    if (has_claimed_) require_claim(*database);
    return database;
  }

  void require_claim(Database& database) const {
    if (!database.run("SELECT 1 FROM millrace_queues WHERE queue = $1 AND run = $2", {name_, run_})
             .empty())
      return;
    throw FatalError(where_,
                     fmt::format("another process has used the queue {} while this one was cut off",
                                 in_quotes(name_)),
                     "run only one, or give each its own 'queue'");
  }

  void use(auto work) try {
    const std::scoped_lock lock(mutex_);
    // It is kept only if nothing fails.
    std::unique_ptr<Database> database = database_ ? std::move(database_) : connect();
    work(*database);
    database_ = std::move(database);
  } catch (const sql::BadStatement& error) {
    throw FatalError(where_, error.what(),
                     "give it a database in which it may create and write tables");
  }
  void transact(auto work) {
    use([&](Database& database) {
      database.begin();
      work(database);
      database.run("COMMIT");
    });
  }

  void make_tables(Database& database) const {
    if (!address_.is_sqlite()) {
      database.run("SELECT 1 FROM pg_advisory_xact_lock(hashtext('millrace_queues'))");
      if (!database.run("SELECT 1 WHERE to_regclass('millrace_queues') IS NOT NULL").empty())
        return;
    }
    database.run(
        fmt::format("CREATE TABLE IF NOT EXISTS millrace_queues (queue TEXT PRIMARY KEY, run "
                    "BIGINT NOT NULL, memo {})",
                    database.blob_type()));
    database.run(
        "CREATE TABLE IF NOT EXISTS millrace_readers (queue TEXT, reader TEXT, next_tuple BIGINT "
        "NOT NULL, "
        "has_moved INTEGER NOT NULL, PRIMARY KEY (queue, reader))");
    database.run(
        fmt::format("CREATE TABLE IF NOT EXISTS millrace_batches (queue TEXT, next_tuple BIGINT, "
                    "records {} NOT NULL, "
                    "PRIMARY KEY (queue, next_tuple))",
                    database.blob_type()));
  }

  void load(Database& database, const Setup& setup) {
    for (const char* const table : {"queues", "readers", "batches"}) {
      if (setup.fresh)
        database.run(fmt::format("DELETE FROM millrace_{} WHERE queue = $1", table), {name_});
    }
    const Database::Rows memos = database.run(
        "INSERT INTO millrace_queues (queue, run) VALUES ($1, $2) ON CONFLICT (queue) DO UPDATE "
        "SET run = excluded.run RETURNING memo",
        {name_, run_});
    if (!memos.at(0).at(0).empty()) found_ = Memo::decode(memos[0][0]);
    load_readers(database);
    const Database::Rows last = database.run(
        "SELECT CAST(COALESCE(MAX(next_tuple), 0) AS TEXT) FROM millrace_batches WHERE queue = $1",
        {name_});
    end_ = first_of_put_ = end_of_put_ =
        std::max<int64_t>(std::stoll(last.at(0).at(0)), std::ranges::max(positions_));
    floor_ = std::ranges::min(positions_);
    fields_ = setup.fields.size();
    if (found_ && found_->fields != setup.fields && backlog() > 0) {
      throw FatalError(where_,
                       fmt::format("it holds {} unread tuples with the fields ({})", backlog(),
                                   fmt::join(found_->fields, ", ")),
                       "drain it with the earlier topology, or run with --fresh to discard them");
    }
    if (found_ && found_->fields != setup.fields)
      store(database, {found_->is_finished, setup.fields, found_->notes});
    has_claimed_ = true;
  }

  /// A new reader goes on from the oldest tuple that is kept, which one that has left may not have
  /// had.
  void load_readers(Database& database) {
    std::map<std::string, std::pair<int64_t, bool>> stored;
    int64_t oldest = INT64_MAX;
    for (const auto& row : database.run("SELECT reader, CAST(next_tuple AS TEXT), CAST(has_moved "
                                        "AS TEXT) FROM millrace_readers WHERE queue = $1",
                                        {name_})) {
      stored[row.at(0)] = {std::stoll(row.at(1)), row.at(2) != "0"};
      oldest = std::min(oldest, stored[row[0]].first);
    }
    if (stored.empty()) oldest = 0;
    database.run("DELETE FROM millrace_readers WHERE queue = $1", {name_});
    // With no reader, everything is kept for one to come.
    for (const std::string& reader : readers_.empty() ? std::vector<std::string>{""} : readers_) {
      const auto [next, has_moved] = stored.try_emplace(reader, oldest, false).first->second;
      positions_.push_back(next);
      has_consumed_.push_back(has_moved);
      database.run(
          "INSERT INTO millrace_readers (queue, reader, next_tuple, has_moved) VALUES ($1, $2, $3, "
          "$4)",
          {name_, reader, next, has_moved ? 1 : 0});
    }
  }

  void store(Database& database, const Memo& memo) const {
    const std::string bytes = memo.encode();
    database.run("UPDATE millrace_queues SET memo = $1 WHERE queue = $2", {as_bytes(bytes), name_});
  }

  void read(int64_t& next, remote::Parcel& parcel) {
    const int64_t end = end_;
    while (next < end && !parcel.is_full()) {
      Database::Rows rows;
      use([&](Database& database) {
        rows = database.run(
            "SELECT CAST(next_tuple AS TEXT) AS digits, records FROM millrace_batches WHERE queue "
            "= $1 AND "
            "next_tuple > $2 AND next_tuple <= $3 ORDER BY next_tuple LIMIT $4",
            {name_, next, end, rows_in_fetch_.load()});
      });
      size_t bytes = 0;
      for (const auto& row : rows) {
        add(std::stoll(row.at(0)), row.at(1), next, parcel);
        bytes += row[1].size();
      }
      rows_in_fetch_ = bytes < 128 * kKiB ? 8 : 1;
      if (rows.empty()) parcel.add(kLane, next = end);
    }
  }

  void add(int64_t end_of_row, std::string_view records, int64_t& next,
           remote::Parcel& parcel) const {
    std::vector<Bytes> payloads;
    const auto fits = [this](Bytes payload) { return validate_payload(payload) == fields_; };
    if (!remote::split_records(records, payloads) || payloads.empty() ||
        !std::ranges::all_of(payloads, fits)) {
      throw FatalError(where_,
                       fmt::format("the row {} of 'millrace_batches' is damaged", end_of_row),
                       "restore it, or delete it to go on without its tuples");
    }
    int64_t number = end_of_row - std::ssize(payloads);
    for (const Bytes payload : payloads) {
      if (++number <= next) continue;
      parcel.payloads += as_text(payload);
      parcel.add(kLane, next = number);
    }
  }

  void move(size_t reader, int64_t next) {
    transact([&](Database& database) {
      positions_[reader] = std::max(positions_[reader], next);
      database.run(
          "UPDATE millrace_readers SET next_tuple = $1, has_moved = 1 WHERE queue = $2 AND reader "
          "= $3",
          {positions_[reader], name_, readers_[reader]});
      floor_ = std::ranges::min(positions_);
      database.run("DELETE FROM millrace_batches WHERE queue = $1 AND next_tuple <= $2",
                   {name_, floor_.load()});
    });
  }

  sql::Address address_;
  Location where_;
  std::string name_;
  std::vector<std::string> readers_;
  size_t fields_ = 0;
  int64_t run_ = remote::random_token();
  bool has_claimed_ = false;
  std::optional<Memo> found_;
  std::vector<bool> has_consumed_;
  FileDescriptor lock_;
  std::atomic<bool> is_interrupted_ = false;

  int64_t first_of_put_ = 0;  // These two are the writer's.
  int64_t end_of_put_ = 0;
  std::atomic<int64_t> end_ = 0;
  std::atomic<int64_t> floor_ = 0;
  std::atomic<int64_t> rows_in_fetch_ = 1;
  std::mutex news_mutex_;
  std::condition_variable news_;

  std::mutex mutex_;  // For these two.
  std::vector<int64_t> positions_;
  std::unique_ptr<Database> database_;
};

std::unique_ptr<Channel> open_sql_channel(const Setup& setup) {
  return open_remote_channel(setup, [&] { return std::make_unique<SqlBackend>(setup); });
}

}  // namespace

ChannelType sql_channel_type() {
  const flume::OptionSpecs own{
      flume::text_option(
          "queue",
          "Its name in the database, if not the channel's. One process at a time may have it."),
      flume::count_option("tuple_capacity", "Unconsumed tuples at which puts wait.", nullptr, 1,
                          0x1p62)};
  return {
      .spec = {.type = "sql",
               .role = Role::channel,
               .help =
                   "Queues tuples in SQLite or PostgreSQL, and acks them once they are committed.",
               .emits_help = "The tuples that were put, in order, to each subscriber.",
               .options =
                   flume::joined(flume::joined(sql::Address::options(), own), patience_options()),
               .check =
                   [](const Options& options, auto inputs, Diagnostics& found) {
                     flume::checked_by([](const Options& given) {
                       const sql::Address trial(given);
                     })(options, inputs, found);
                     check_patience(options, found);
                   },
               .durable = true,
               .single_task = true,
               .load = 0.25,
               .exactly_once_obstacle = cannot_take_puts_back,
               .acts_outside = true,
               .host_paths = sql::Address::host_paths},
      .open = open_sql_channel};
}

}  // namespace millrace::channel
