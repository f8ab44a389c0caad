#include <gtest/gtest.h>
#include <linux/mempolicy.h>
#include <sys/syscall.h>

#include <algorithm>
#include <set>
#include <thread>
#include <vector>

#include "alloc/arena.h"
#include "alloc/page_pool.h"
#include "alloc/ring.h"

namespace millrace {
namespace {

int policy_of(const void* address) {
  int policy = -1;
  syscall(SYS_get_mempolicy, &policy, nullptr, 0, address, MPOL_F_ADDR);
  return policy;
}

TEST(PagePool, HandsOutEachFrameOnceAndThenNone) {
  PagePool pool({.frame_capacity = 1000, .frame_count = 8});
  std::vector<FramePtr> frames;
  for (int index = 0; index < 8; ++index) {
    const Frame& frame = *frames.emplace_back(pool.acquire());
    std::fill(frame.data - kFrameHeadroom, frame.data + frame.capacity + kFrameTailroom,
              static_cast<std::byte>(index));
  }
  EXPECT_EQ(pool.acquire(), nullptr);
  for (int index = 0; index < 8; ++index) {
    EXPECT_EQ(frames[index]->capacity, 1000U);
    EXPECT_EQ(frames[index]->data[999 + kFrameTailroom], static_cast<std::byte>(index));
  }
  const Frame* const last = frames.back().get();
  frames.pop_back();
  EXPECT_EQ(frames.emplace_back(pool.acquire()).get(), last);
  frames.clear();
  EXPECT_EQ(pool.frames_in_use(), 0U);
}

TEST(Pages, AreBoundToTheirNode) {
  if (!can_bind_memory(0)) GTEST_SKIP() << "this process may not call mbind";
  EXPECT_EQ(policy_of(Pages(kMiB, 0).bytes().data()), MPOL_PREFERRED);
  EXPECT_EQ(policy_of(Pages(kMiB, std::nullopt).bytes().data()), MPOL_DEFAULT);
}

TEST(Arena, EachThreadAllocatesFromItsOwnOnItsNode) {
  if (!uses_jemalloc()) GTEST_SKIP() << "sanitizer builds have no jemalloc";
  if (!can_bind_memory(0)) GTEST_SKIP() << "this process may not call mbind";
  std::set<std::optional<unsigned>> arenas = {arena_of(std::make_unique<int>().get())};
  for (const bool keep_pages : {false, true}) {
    std::thread([&] {
      const auto before = std::make_unique<int>();  // Fills the thread's cache from another arena.
      adopt_own_arena(0, keep_pages);
      const auto small = std::make_unique<int>();
      const std::vector<char> large(8 * kMiB);
      EXPECT_EQ(arena_of(small.get()), arena_of(large.data()));
      EXPECT_EQ(policy_of(small.get()), MPOL_PREFERRED);
      EXPECT_EQ(policy_of(large.data()), MPOL_PREFERRED);
      arenas.insert(arena_of(small.get()));
    }).join();
  }
  EXPECT_EQ(arenas.size(), 3U);
}

TEST(Arena, PassesToALaterThreadButToNoneThatRunsBesideIt) {
  if (!uses_jemalloc()) GTEST_SKIP() << "this build leaves jemalloc out";
  const auto adopt = [] {
    adopt_own_arena({}, false);
    return arena_of(std::make_unique<int>().get());
  };
  std::set<std::optional<unsigned>> arenas;
  for (int thread = 0; thread < 20; ++thread) std::thread([&] { arenas.insert(adopt()); }).join();
  EXPECT_EQ(arenas.size(), 1U);
  std::thread([&] {
    const std::optional<unsigned> outer = adopt();
    std::thread([&] { EXPECT_NE(adopt(), outer); }).join();
  }).join();
}

TEST(Ring, HoldsExactlyItsCapacity) {
  Ring<int> ring(3);
  int item = 0;
  for (int lap = 0; lap < 3; ++lap) {
    EXPECT_FALSE(ring.try_pop(item));
    for (int index = 0; index < 4; ++index) EXPECT_TRUE(ring.try_push(index));
    EXPECT_FALSE(ring.try_push(4));
    for (int index = 0; index < 4; ++index) {
      EXPECT_TRUE(ring.try_pop(item));
      EXPECT_EQ(item, index);
    }
  }
}

TEST(Ring, KeepsOrderBetweenThreads) {
  constexpr uint64_t kItems = 200'000;
  Ring<uint64_t> ring(1024);
  const std::jthread producer([&] {
    for (uint64_t item = 0; item < kItems; ++item) {
      while (!ring.try_push(item)) std::this_thread::yield();
    }
  });
  uint64_t out_of_order = 0;
  for (uint64_t expected = 0, item = 0; expected < kItems; ++expected) {
    while (!ring.try_pop(item)) std::this_thread::yield();
    if (item != expected) ++out_of_order;
  }
  EXPECT_EQ(out_of_order, 0U);
}

}  // namespace
}  // namespace millrace
