// Fourier transforms, as products with matrices of sines and cosines. A long one is split into two
// shorter ones, as Cooley and Tukey do.

#include "Fourier.h"

#include <numbers>

using namespace mlir;

namespace dtf::import {

/// The matrices of longer transforms would not fit the cache.
static constexpr int64_t kLongestDirect = 512;
static constexpr int64_t kLargestFactor = 4096;

/// exp(2 pi i * sign * row * column / period), with the type of `like`'s elements.
static Complex phases(Expr like, int64_t rows, int64_t columns, int64_t period, int sign) {
  ExprBuilder &builder = like.builder();
  if (!like.element().isF32() && !like.element().isF64())
    builder.fail("a Fourier transform takes f32 or f64, not ", like.element());
  auto table = [&]<typename T>(T, bool isSine) {
    std::vector<T> circle(period), values;
    for (int64_t i = 0; i < period; ++i) {
      double angle =
          2 * std::numbers::pi * sign * static_cast<double>(i) / static_cast<double>(period);
      double value = isSine ? std::sin(angle) : std::cos(angle);
      circle[i] = static_cast<T>(std::abs(value) < 1e-15 ? 0 : value);
    }
    values.reserve(rows * columns);
    for (int64_t row = 0; row < rows; ++row)
      for (int64_t column = 0; column < columns; ++column)
        values.push_back(circle[row * column % period]);
    return builder.constant(DenseElementsAttr::get(
        RankedTensorType::get({rows, columns}, like.element()), ArrayRef(values)));
  };
  return like.element().isF32() ? Complex{table(0.0F, false), table(0.0F, true)}
                                : Complex{table(0.0, false), table(0.0, true)};
}

/// Cuts the last axis to `size`, or fills it up with zeros.
static Expr fitted(Expr x, int64_t size) {
  int64_t last = x.rank() - 1;
  Expr wanted = x.builder().integer(size);
  if (x.type().getDimSize(last) == size)
    return x;
  Exprs rest = x.shape(), whole = rest;
  Expr kept = apply<MinimumOp>(rest[last], wanted);
  rest[last] = wanted - kept;
  whole[last] = wanted;
  x = x.sliceAlong(last, wanted.like(0), kept);
  return splatIntegerOf(rest[last]) == 0
             ? x
             : concat({x, x.like(0).broadcast(rest)}, last).reshape(whole);
}

Complex transform(Complex z, int64_t length, int64_t count, int sign) {
  ExprBuilder &builder = z.real.builder();
  int64_t last = z.real.rank() - 1;
  auto each = [&](function_ref<Expr(Expr)> change) {
    z = {change(z.real), z.imaginary ? change(z.imaginary) : Expr()};
  };
  int64_t factor = 1;
  for (int64_t i = 2; length > kLongestDirect && i * i <= length; ++i)
    factor = length % i == 0 ? i : factor;
  Exprs outer(llvm::drop_end(z.real.shape()));
  auto shaped = [&](ArrayRef<int64_t> inner) {
    return [=, &builder, sizes = llvm::to_vector(inner)](Expr x) {
      Exprs shape = outer;
      for (int64_t size : sizes)
        shape.push_back(builder.integer(size));
      return x.reshape(shape);
    };
  };
  if (factor == 1) {
    if (length > kLargestFactor)
      builder.fail(unimplemented("a Fourier transform whose length has the prime factor ", length,
                                 " is not supported"));
    // Zeros that would fill it up add nothing.
    int64_t given = z.real.type().isDynamicDim(last)
                        ? length
                        : std::min(length, z.real.type().getDimSize(last));
    Expr rows = z.real.count(llvm::to_vector(llvm::seq(last)));
    each([&](Expr x) { return fitted(x, given).reshape({rows, builder.integer(given)}); });
    Complex matrix = phases(z.real, given, count, length, sign);
    auto times = [&](Expr x) {
      return matrix.map([&](Expr table) { return builder.make<MatmulOp>(x, table, false, false); });
    };
    Complex sum = times(z.real);
    if (z.imaginary) {
      Complex more = times(z.imaginary);
      sum = {sum.real - more.imaginary, sum.imaginary + more.real};
    }
    return sum.map(shaped(count));
  }
  int64_t other = length / factor;
  auto swapped = [&](Expr x) { return x.moveAxes(last + 1, 1, last); };
  each([&](Expr x) { return swapped(shaped({factor, other})(fitted(x, length))); });
  z = transform(z, factor, factor, sign) * phases(z.real, other, factor, length, sign);
  z = transform(z.map(swapped), other, other, sign);
  return z.map([&](Expr x) { return fitted(shaped(length)(swapped(x)), count); });
}

Complex mirrored(Complex z, int64_t length) {
  ExprBuilder &builder = z.real.builder();
  Expr places = builder.iota(builder.integer(length), builder.getI64Type());
  Expr sources = apply<MinimumOp>(places, length - places);
  z = z.map([&](Expr x) { return fitted(x, (length / 2) + 1).gather(sources, x.rank() - 1); });
  return {z.real, places.compare(Comparison::Equal, sources).select(z.imaginary, -z.imaginary)};
}

} // namespace dtf::import
