#include "kernels/arithmetic/multiply.h"

#include <limits>

#include "tests/kernels/harness.h"

namespace warpstring {
namespace {

class MultiplyTest : public BackendTest {
 protected:
  void ExpectProducts(const std::vector<int32_t>& left, const std::vector<int32_t>& right,
                      const std::vector<int32_t>& products) const {
    const std::string pairs = PairFactors(left, right);
    const Input input = Input::FromFixed(pairs, kFactorPairBytes).value();
    for (const RunResult& result :
         RunAsOneBatch(backend(), *MakePipeline({}, MakeMultiply()), {input, input}, 1'000'000)) {
      EXPECT_TRUE(Gives(result, {ColumnOf(products)})) << left.size();
    }
  }
};
WS_ON_EVERY_BACKEND(MultiplyTest);

TEST_P(MultiplyTest, WrapsAt32Bits) {
  constexpr int32_t kMin = std::numeric_limits<int32_t>::min();
  constexpr int32_t kMax = std::numeric_limits<int32_t>::max();
  ExpectProducts({3, -4, 65'536, kMax, kMin}, {5, 6, 65'536, 2, -1}, {15, -24, 0, -2, kMin});
}

TEST_P(MultiplyTest, LengthsThatAreNoMultipleOfTheBlock) {
  Random random(12);
  for (const int count : {0, 1, 255, 256, 257, 16'000, 700'000}) {
    std::vector<int32_t> left(count);
    std::vector<int32_t> right(count);
    std::vector<int32_t> products(count);
    for (int i = 0; i < count; ++i) {
      left[i] = static_cast<int32_t>(random.Bits());
      right[i] = static_cast<int32_t>(random.Bits());
      products[i] = static_cast<int32_t>(int64_t{left[i]} * right[i]);
    }
    ExpectProducts(left, right, products);
  }
}

}  // namespace
}  // namespace warpstring
