#pragma once

#include <cstdint>

#include "kernels/device/portable.h"

namespace warpstring {

// Arithmetic modulo any number from 2 to 2^63, without division or overflow. Every product here
// has one factor that is known in advance, so it uses Shoup's method: an estimate of the quotient
// that is at most 1 too low.
class Modulus {
 public:
  struct Factor {
    uint64_t value;
    uint64_t ratio;  // value * 2^64 / modulus
  };

  explicit Modulus(uint64_t modulus) : modulus_(modulus) {}

  Factor MakeFactor(uint64_t value) const {
    value %= modulus_;
    return {value, static_cast<uint64_t>((static_cast<__uint128_t>(value) << 64) / modulus_)};
  }

  Factor Power(uint64_t base, uint64_t exponent) const {
    uint64_t result = 1;
    for (Factor square = MakeFactor(base); exponent != 0; exponent /= 2) {
      if (exponent % 2 != 0) result = Multiply(result, square);
      square = MakeFactor(Multiply(square.value, square));
    }
    return MakeFactor(result);
  }

  // `a` may be any number.
  WS_HOST_DEVICE uint64_t Multiply(uint64_t a, const Factor& factor) const {
    return Settle(a * factor.value - MultiplyHigh(a, factor.ratio) * modulus_);
  }

  // These two take numbers below the modulus.
  WS_HOST_DEVICE uint64_t Add(uint64_t a, uint64_t b) const { return Settle(a + b); }
  WS_HOST_DEVICE uint64_t Subtract(uint64_t a, uint64_t b) const {
    return Settle(a + (modulus_ - b));
  }

  WS_HOST_DEVICE uint64_t Reduce(uint8_t byte) const {
    return modulus_ > 255 ? byte : byte % static_cast<uint32_t>(modulus_);
  }

  uint64_t value() const { return modulus_; }

 private:
  // From below twice the modulus to below it.
  WS_HOST_DEVICE uint64_t Settle(uint64_t a) const { return a >= modulus_ ? a - modulus_ : a; }

  uint64_t modulus_;
};

}  // namespace warpstring
