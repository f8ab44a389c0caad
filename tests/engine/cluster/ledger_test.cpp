// Against a real etcd, on an address of its own.
#include "engine/cluster/ledger.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <csignal>
#include <filesystem>
#include <random>
#include <sstream>

#include "engine/cluster/leader.h"
#include "engine/cluster/process.h"
#include "tests/compat/fixture.h"
#include "tests/topo/support.h"

namespace millrace::cluster {
namespace {

using namespace std::chrono_literals;

class RealEtcd : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!std::filesystem::exists("/usr/bin/etcd")) GTEST_SKIP() << "it needs etcd-server";
    const std::string peers = "http://" + host_ + ":7630";
    pid_ = spawn(
        {.program = "/usr/bin/etcd",
         .words = {"etcd", "--data-dir=" + scratch_.path("data"),
                   "--listen-client-urls=" + settings_.urls[0],
                   "--advertise-client-urls=" + settings_.urls[0], "--listen-peer-urls=" + peers,
                   "--heartbeat-interval=20", "--election-timeout=200"},
         .log = scratch_.path("log"),
         .signal_on_parent_death = SIGKILL});
    ledger().read();
    etcd_.commit(Transaction().put("fences/t", record_.fence()));
  }
  void TearDown() override {
    if (pid_ != 0 && kill(pid_, SIGKILL) == 0) await_exit(pid_, 30s);
  }

  EtcdLedger ledger() {
    return {etcd_, record_, [] {}};
  }

  topo::test::Scratch scratch_;
  std::string host_ =
      fmt::format("127.240.{}.{}", std::random_device()() % 256, std::random_device()() % 250 + 1);
  EtcdSettings settings_{{"http://" + host_ + ":7629"}, "/m/"};
  Etcd etcd_{settings_};
  Record record_{.name = "t", .id = "i", .generation = 1};
  pid_t pid_ = 0;
};

TEST_F(RealEtcd, KeepsAManifestOfAnySizeAndNoOldPart) {
  EtcdLedger writer = ledger();
  EXPECT_EQ(writer.take_over(false), std::nullopt);
  for (const size_t bytes :
       {size_t{10}, 12 * kMiB, Etcd::kMaxValueBytes + 1, Etcd::kMaxValueBytes}) {
    std::string manifest(bytes, '\0');
    std::ranges::generate(manifest, std::minstd_rand(bytes));
    writer.publish(manifest);
    EXPECT_TRUE(ledger().read() == manifest) << bytes;
  }
  EXPECT_EQ(etcd_.commit(Transaction().list_under(kCheckpointKeys)).entries.size(), 2);
}

TEST_F(RealEtcd, GoesOnFromTheCheckpointsOfVersion1) {
  std::istringstream lines(compat::fixture("etcd_checkpoint_v1/keys"));
  for (std::string key, value; std::getline(lines, key, ' ') && std::getline(lines, value);)
    etcd_.commit(Transaction().put(key, value));
  record_.setup.shape.state_dir = "/var/lib/shop";
  for (const auto& [name, manifest] :
       {std::pair("small", "a manifest"), std::pair("large", "a manifest in two parts")}) {
    record_.name = name;
    EtcdLedger heir = ledger();
    EXPECT_EQ(heir.take_over(false), manifest);
    heir.publish("the next");
    EXPECT_EQ(ledger().read(), "the next");
  }
  EXPECT_EQ(etcd_.commit(Transaction().list_under(kCheckpointKeys)).entries.size(), 4);
}

TEST_F(RealEtcd, LetsOnlyTheLastProcessOfTheLastGenerationCommit) {
  EtcdLedger first = ledger();
  first.take_over(false);
  first.publish("1");
  EtcdLedger second = ledger();
  EXPECT_EQ(second.take_over(false), "1");
  EXPECT_THROW(first.publish("2"), FatalError);
  second.publish("3");
  etcd_.commit(Transaction().put("fences/t", "i/2"));
  EXPECT_THROW(second.publish("4"), FatalError);
  EXPECT_THROW(ledger().take_over(true), FatalError);
  EXPECT_EQ(ledger().read(), "3");
}

TEST_F(RealEtcd, TakesNoWriteOfACoordinatorThatWasDeposedWhileItDecided) {
  Leader leader({.etcd = settings_, .lease = 60s}, "http://127.0.0.1:1");
  while (!leader.mirror().await(0, 10ms) || !leader.leads(*leader.mirror().view()))
    leader.campaign();
  EXPECT_TRUE(leader.write([&](const View&) { return record_; }));
  const auto decide_slowly = [&](const View&) {
    etcd_.commit(Transaction().put(kLeaderKey, "another"));
    return Record{.name = "late", .id = "i"};
  };
  EXPECT_THROW(leader.write(decide_slowly), EtcdError);
  EXPECT_EQ(etcd_.get("live/topologies/late"), std::nullopt);
}

}  // namespace
}  // namespace millrace::cluster
