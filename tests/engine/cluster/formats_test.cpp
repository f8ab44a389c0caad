#include <gmock/gmock.h>

#include <filesystem>

#include "engine/cluster/application.h"
#include "engine/cluster/bundle.h"
#include "engine/cluster/ward.h"
#include "engine/console/feed/slot.h"
#include "tests/compat/fixture.h"
#include "tests/damage.h"
#include "tests/engine/cluster/models.h"
#include "tests/topo/support.h"

namespace millrace::cluster::test {
namespace {

using namespace std::chrono_literals;
using compat::fixture;
using ::testing::ContainsRegex;
using ::testing::ElementsAre;

const std::string kHere = MILLRACE_SOURCE_DIR "/tests/engine/cluster/";

struct Read {
  std::optional<SupervisorSettings> settings;
  std::string messages;
};

Read read(const std::string& text) {
  Diagnostics diagnostics;
  Read result{
      read_supervisor_settings(text, "s.yaml",
                               topo::Machine::synthetic("pack:2 node:1 core:4 pu:1"), diagnostics),
      {}};
  for (const topo::Diagnostic& one : diagnostics.all()) result.messages += to_string(one) + '\n';
  return result;
}

TEST(ClusterParsers, KeepTheirPromisesOnDamagedInput) {
  for (const auto& [name, holds] : models())
    millrace::test::expect_on_damaged_seeds(kHere + name + "_seeds", holds);
}

TEST(ClusterFormats, OfVersion1AreRead) {
  const Order order = Order::decode(fixture("cluster_records_v1/order"));
  EXPECT_EQ(order.worker().node, "worker-1");
  const auto record = decode<Record>(fixture("cluster_records_v1/topology"));
  EXPECT_EQ(record.stage, Stage::running);
  EXPECT_EQ(record.setup.tasks.at("counts"), 6);
  EXPECT_TRUE(record.setup.ties.contains("out"));
  EXPECT_EQ(record.workers.at(2).link.value().address.port, 7700);
  EXPECT_EQ(decode<Host>(fixture("cluster_records_v1/host")).slots, 4);
  EXPECT_EQ(decode<Report>(fixture("cluster_records_v1/report")).workers.at(0).phase,
            Phase::running);

  const Bundle bundle = Bundle::decode(fixture("bundle_v1/bundle"));
  EXPECT_EQ(bundle.files.at(0).path, "resources/note");
  const topo::Draft draft = Application::decode(bundle.application).draft;
  EXPECT_EQ(draft.components.at(0).role, Role::spout);
  EXPECT_EQ(draft.components.at(2).inputs.at(0).entries.at(2).shape, topo::DraftEntry::Shape::list);
  EXPECT_TRUE(draft.state);
}

TEST(ClusterFormats, RefuseANumberThatDoesNotFit) {
  const auto decoding = [](const std::string& member) {
    return [=] { decode<Record>(R"({"version":1,)" + member + '}'); };
  };
  for (const std::string number : {"1e34", "4294967297", "-1", "1.5"}) {
    for (const std::string& member :
         {R"("setup":{"workers":)" + number + '}', R"("setup":{"tasks":{"a":)" + number + "}}",
          R"("workers":[{"cpus":[)" + number + "]}]"}) {
      EXPECT_THAT(decoding(member),
                  ::testing::ThrowsMessage<std::runtime_error>(ContainsRegex("out of range")))
          << member;
    }
  }
  EXPECT_THAT(decoding(R"("wait_seconds":1e34)"),
              ::testing::ThrowsMessage<std::runtime_error>(ContainsRegex("out of range")));
}

// A supervisor that is upgraded adopts the workers of the release before.
class WorkersFolderOfVersion1 : public ::testing::Test {
 protected:
  WorkersFolderOfVersion1() {
    std::filesystem::copy(MILLRACE_SOURCE_DIR "/tests/compat/formats/worker_folder_v1", folder_);
  }
  template <typename Message>
  Message in_slot(const std::string& name) const {
    return console::unpacked<Message>(console::Slot(folder_ + name).get().value());
  }

  topo::test::Scratch scratch_;
  std::string folder_ = scratch_.path("worker");
};

TEST_F(WorkersFolderOfVersion1, HasAPulse) {
  const PulseFile pulse(folder_);
  EXPECT_EQ(pulse->pid, 4'194'305);  // Above that of any process.
  EXPECT_EQ(pulse->log_serial, 3U);
  EXPECT_EQ(pulse->stop_milliseconds, 2500);
  EXPECT_THAT((std::vector<bool>{pulse->must_stop, pulse->may_be_active, pulse->may_consume,
                                 pulse->is_running, pulse->is_active, pulse->has_run}),
              ElementsAre(true, false, true, true, false, false));
  EXPECT_EQ(pulse->keeper_beat.load(), Instant(7s));
  EXPECT_EQ(pulse->node_beat.load(), Instant(8s));
}

TEST_F(WorkersFolderOfVersion1, SaysHowItEnded) {
  const SupervisorSettings settings = read("").settings.value();
  const Ward ward(settings, folder_, Order::decode(fixture("cluster_records_v1/order")));
  EXPECT_EQ(ward.report().phase, Phase::refused);
  EXPECT_EQ(ward.report().error, "t.yaml:3: a cause\nof two lines");
}

TEST_F(WorkersFolderOfVersion1, HasWishesAndBulletins) {
  EXPECT_EQ(in_slot<console::Wishes>(kWishesFile),
            (console::Wishes{true, false, "debug", 1'700'000'000, {5, "words", "default"}}));
  EXPECT_EQ(in_slot<console::Bulletin>(kBulletinFile).executors.at(1).last_error, "why");
  const console::Delivery last = in_slot<console::Deliveries>("/worker-1.last").at(0);
  EXPECT_EQ(std::tie(last.topology, last.fence, last.bulletin),
            std::tuple("t", "i/1", fixture("bulletin_v1/bulletin")));
}

TEST(ClusterFormats, OfALaterVersionStopAllDecisions) {
  View view;
  view.apply({"live/topologies/t", R"({"version":2})"});
  EXPECT_THAT(view.unreadable, ElementsAre("live/topologies/t"));
}

TEST(Bundle, CannotUnpackOutsideItsFolder) {
  const topo::test::Scratch scratch;
  const BundleCache cache(scratch.path("daemon"));
  for (const std::string path : {"../../x", "/tmp/xx", "a/../..", "a//b/xx", "./a/b/x"}) {
    std::string bytes = Bundle{"{}", {{"1234567", "text"}}}.encode();
    bytes.replace(bytes.find("1234567"), path.size(), path);
    EXPECT_THROW(cache.unpack(cache.add(bytes)), std::runtime_error) << path;
  }
  EXPECT_THROW(cache.unpack("../elsewhere"), std::runtime_error);
}

TEST(SupervisorFile, LeavesOneCpuForAllElseAndGivesEachSlotALink) {
  const Host host =
      read("name: a\nslots: 2\ndevices: {x: {device: '0000:81:00.0', address: '10.1.0.1:7400'}}")
          .settings.value()
          .host;
  EXPECT_EQ(host.cpus.size(), 7);
  EXPECT_EQ(host.cores_per_worker, 3);
  ASSERT_EQ(host.links.size(), 2);
  EXPECT_EQ(host.links[0].device, "0000:81:00.0");
  EXPECT_EQ(to_string(host.links[1].address), "127.0.0.1:7400");
}

TEST(SupervisorFile, MayBeEmptyOrSavedOnWindows) {
  EXPECT_TRUE(read("").settings);
  EXPECT_EQ(
      read("\xef\xbb\xbf# a\r\nname: a\r\n\r\ncores: 2-3\r\n").settings.value().host.cpus.size(),
      2);
}

TEST(SupervisorFile, NamesTheLineOfEachMistake) {
  EXPECT_THAT(read("name: a\nlisten: 0.0.0.0:1").messages,
              ContainsRegex("s.yaml:2: .*could run code.*token_file"));
  EXPECT_THAT(read("name: a\nslot: 2").messages, ContainsRegex("s.yaml:2: .*did you mean 'slots'"));
  EXPECT_THAT(read("name: a\ncores: [99]").messages,
              ContainsRegex("s.yaml:2: CPU 99 does not exist"));
  EXPECT_THAT(read("name: ..").messages, ContainsRegex("s.yaml:1: a host cannot be called"));
  EXPECT_THAT(
      read("etcd: 'http://u:secret@h'").messages,
      ContainsRegex("^s.yaml:1: an address of etcd is not valid; write https://HOST:PORT\n$"));
  EXPECT_THAT(read("etcd_user: m").messages, ContainsRegex("s.yaml:1: .*go together"));
}

}  // namespace
}  // namespace millrace::cluster::test
