#include <gtest/gtest.h>

#include "engine/api/serializers.h"

namespace widest {

#define TEN(stem) \
  stem##0, stem##1, stem##2, stem##3, stem##4, stem##5, stem##6, stem##7, stem##8, stem##9
#define HUNDRED TEN(a), TEN(b), TEN(c), TEN(d), TEN(e), TEN(f), TEN(g), TEN(h), TEN(i), TEN(j)
struct Hundred {
  int32_t HUNDRED;
};
struct OneMore {
  int32_t HUNDRED, more;
};

/// A number within so many aggregates.
template <int kDepth>
struct Deep {
  Deep<kDepth - 1> inside;
  int32_t& number() { return inside.number(); }
};
template <>
struct Deep<1> {
  int32_t inside;
  int32_t& number() { return inside; }
};

}  // namespace widest

namespace millrace {
namespace {

TEST(Serializers, TypesHaveLimitsOfWidthAndDepth) {
  const Serializers* const fallback = nullptr;
  widest::Hundred wide{};
  wide.j9 = 99;
  EXPECT_EQ(unpack<widest::Hundred>(fallback, pack(fallback, wide)).j9, 99);
  EXPECT_FALSE(packing::HasForm<widest::OneMore>);

  widest::Deep<30> deep{};
  deep.number() = 7;
  EXPECT_EQ(unpack<widest::Deep<30>>(fallback, pack(fallback, deep)).number(), 7);
  EXPECT_FALSE(packing::HasForm<widest::Deep<31>>);
}

}  // namespace
}  // namespace millrace
