#ifndef DTF_IMPORT_COMMON_FOURIER_H
#define DTF_IMPORT_COMMON_FOURIER_H

#include "dtf/Dialect/Expr.h"

namespace dtf::import {

struct Complex {
  Complex operator*(const Complex &other) const {
    return {(real * other.real) - (imaginary * other.imaginary),
            (real * other.imaginary) + (imaginary * other.real)};
  }
  /// Applies `change` to both parts.
  Complex map(llvm::function_ref<Expr(Expr)> change) const {
    return {change(real), change(imaginary)};
  }

  Expr real, imaginary;
};

constexpr int64_t kLongestTransform = 1 << 24;

/// The first `count` frequencies of the last axis, which is cut or filled up to `length`. Null
/// stands for an imaginary part of 0. `sign` is that of the exponent.
Complex transform(Complex z, int64_t length, int64_t count, int sign);
/// The whole spectrum of real numbers, whose upper half is mirrored from the lower.
Complex mirrored(Complex z, int64_t length);

} // namespace dtf::import

#endif // DTF_IMPORT_COMMON_FOURIER_H
