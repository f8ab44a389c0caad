// The manifest, and the files of a table.
#include <fmt/core.h>
#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <random>

#include "engine/runtime/state/table_keeper.h"
#include "net/reactor.h"
#include "tests/engine/runtime/simulated_host.h"

namespace millrace::testing {
namespace {

using runtime::BadManifest;
using runtime::Manifest;
using runtime::TableKeeper;
using runtime::TableState;
using ::testing::HasSubstr;
using ::testing::ThrowsMessage;

Manifest random_manifest(std::mt19937_64& random) {
  const auto text = [&] { return std::string(random() % 200, static_cast<char>(random())); };
  const auto few = [&](const auto& add) {
    for (uint64_t left = random() % 4; left > 0; --left) add();
  };
  Manifest manifest{random(), random(), static_cast<Manifest::Closure>(random() % 3)};
  few([&] { manifest.notes[text()] = text(); });
  few([&] {
    runtime::ComponentState& component = manifest.components[text()];
    component.task_count = static_cast<uint32_t>(random());
    few([&] { component.traits[text()] = text(); });
    few([&] {
      runtime::TaskState& task =
          component.members[text()] = {text(), random() % 2 == 0, random() % 2 == 0};
      task.is_settled = random() % 2 == 0;
      few([&] {
        TableState& table = task.tables[text()] = {.rewritten_bytes = random()};
        few([&] { table.files.push_back({random(), random()}); });
      });
    });
  });
  return manifest;
}

TEST(Manifest, ComesBackWholeOrNotAtAll) {
  for (uint64_t seed = 0; seed < 500; ++seed) {
    std::mt19937_64 random(seed);
    const Manifest manifest = random_manifest(random);
    std::string bytes = encode(manifest);
    ASSERT_TRUE(runtime::decode_manifest(bytes) == manifest) << seed;
    EXPECT_THROW(runtime::decode_manifest(bytes.substr(0, random() % bytes.size())), BadManifest);
    bytes[random() % bytes.size()] ^= static_cast<char>(1U << random() % 8);
    EXPECT_THROW(runtime::decode_manifest(bytes), BadManifest) << seed;
  }
}

TEST(Manifest, OfALaterVersionSaysSo) {
  std::string bytes = encode(Manifest{});
  bytes[4] = 2;
  EXPECT_THAT([&] { runtime::decode_manifest(bytes); },
              ThrowsMessage<BadManifest>(HasSubstr("has format version 2")));
}

/// Texts by number. An empty one is absent.
class Texts final : public StateTable {
 public:
  void set(Id id, std::string text) {
    text.empty() ? will_erase(id) : will_change(id);
    all.at(id) = std::move(text);
  }

  std::vector<std::string> all = std::vector<std::string>(2000);

 private:
  void save_key(Id id, std::string& to) const override { to += std::to_string(id); }
  void save_value(Id id, std::string& to) const override { to += all[id]; }
  Id restore(std::string_view key, std::string_view value) override {
    const auto id = static_cast<Id>(std::stoul(std::string(key)));
    all.at(id) = value;
    return id;
  }
  std::optional<Id> restore_erased(std::string_view key) override { return restore(key, {}); }
};

class TableFiles : public ::testing::Test {
 protected:
  TableFiles() { restart(); }

  void restart() {
    io->shut_down();
    keeper.reset();
    keeper.emplace(texts.emplace(), published, *store, *io, random());
  }
  void change(uint64_t count) {
    for (; count > 0; --count) {
      const size_t size = random() % 8 == 0 ? 0 : random() % 4000;
      texts->set(random() % texts->all.size(), std::string(size, static_cast<char>(random())));
    }
  }
  /// Returns what it is a checkpoint of.
  std::vector<std::string> checkpoint(uint64_t changes_each_turn = 0) {
    std::vector<std::string> frozen = texts->all;
    for (keeper->freeze(); keeper->save_some() != Progress::done; io->poll()) {
      change(changes_each_turn);
    }
    published = keeper->state();
    return frozen;
  }
  uint64_t published_bytes() const {
    uint64_t bytes = 0;
    for (const runtime::TableFile& file : published.files) bytes += file.bytes;
    return bytes;
  }

  std::mt19937_64 random{1};
  SimulatedHost host{random};
  std::unique_ptr<runtime::StateStore> store = host.open_store();
  std::unique_ptr<net::Reactor> io = host.make_reactor();
  std::optional<Texts> texts;
  std::optional<TableKeeper> keeper;
  TableState published;
};

TEST_F(TableFiles, HoldTheInstantOfTheFreezeThroughRewritesAndPowerCuts) {
  constexpr uint64_t kLiveBytes = 4'000'000;
  for (int round = 0; round < 150; ++round) {
    change(random() % 300);
    const std::vector<std::string> frozen = checkpoint(random() % 3);
    ASSERT_LT(published_bytes(), 8 * kLiveBytes) << round;
    if (random() % 10 != 0) continue;
    keeper->freeze();
    for (uint64_t turns = random() % 10; turns > 0; --turns, io->poll()) keeper->save_some();
    host.cut_power();
    restart();
    ASSERT_TRUE(texts->all == frozen) << round;
  }
  EXPECT_GT(published.rewritten_bytes, 0);
}

TEST_F(TableFiles, GrowByWhatHasChangedAlone) {
  change(1000);
  checkpoint();
  const TableState before = published;
  checkpoint();
  EXPECT_TRUE(published == before);
  const uint64_t bytes = published_bytes();
  texts->set(7, "seven");
  checkpoint();
  EXPECT_EQ(published_bytes() - bytes, 24 + 8 + 1 + 5);
}

TEST_F(TableFiles, DoNotPileUpOverManyStarts) {
  for (int start = 0; start < 50; ++start, restart()) {
    change(1);
    checkpoint();
    checkpoint();
    ASSERT_LE(published.files.size(), 10);
  }
}

TEST_F(TableFiles, AnyDamageIsReportedWithItsFile) {
  texts->set(1, "one");
  checkpoint();
  texts->set(2, "two");
  checkpoint();
  const std::string name = published.files.at(0).name();
  for (char& byte : host.files().at(name)->visible) {
    byte ^= 0x10;
    EXPECT_THAT([&] { restart(); }, ThrowsMessage<FatalError>(HasSubstr(name)));
    byte ^= 0x10;
  }
  host.files().at(name)->visible.pop_back();
  EXPECT_THAT([&] { restart(); }, ThrowsMessage<FatalError>(HasSubstr("is damaged at byte 36")));
}

}  // namespace
}  // namespace millrace::testing
