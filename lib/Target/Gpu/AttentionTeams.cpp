#include "AttentionTeams.h"

#include "mlir/Dialect/Math/IR/Math.h"

#include <cfloat>
#include <numeric>

using namespace mlir;

namespace dtf::gpu {

static constexpr int64_t kLanes = 4, kKeysAtOnce = 4;
/// A member with no more of a row has the registers for two queries.
static constexpr int64_t kShortPart = 16;

static int64_t longestPart(const AttentionSettings &settings, int64_t members) {
  return std::max(settings.keyDepth, settings.valueDepth) / members;
}

/// More members keep more loads under way, and fewer need fewer shuffles for each product.
static int64_t membersFor(const AttentionSettings &settings, bool hasFewQueries) {
  int64_t members = std::gcd(std::gcd(settings.keyDepth, settings.valueDepth) / kLanes, 16);
  while (members > 4 && longestPart(settings, members / 2) <= (hasFewQueries ? 8 : kShortPart))
    members /= 2;
  return members;
}

static int64_t queriesPerTeam(const AttentionSettings &settings) {
  return longestPart(settings, membersFor(settings, false)) <= kShortPart ? 2 : 1;
}

int64_t AttentionTeams::queriesPerBlock(const AttentionSettings &settings) {
  return kThreadsPerBlock / membersFor(settings, false) * queriesPerTeam(settings);
}

AttentionTeams::AttentionTeams(KernelBuilder &b, const AttentionSettings &settings,
                               bool hasFewQueries)
    : AttentionOperands(b, settings), members(membersFor(settings, hasFewQueries)) {
  if (hasFewQueries)
    shares = b.takeIndex();
  team = b.thread() / members;
  member = b.thread() % members;
  zero = b.constant(b.getF32Type(), 0);
  b.leaveRoomFor(1);
}

Scalar AttentionTeams::locate(Scalar block, Scalar blocksPerHead) {
  Scalars at = b.unflatten(block, {Scalar(), batches, heads});
  batch = at[1], head = at[2];
  // Under a causal mask, the blocks with the most work go first.
  return blocksPerHead - at[0] - 1;
}

Scalars AttentionTeams::load(Operand operand, Scalar ofHead, Scalar position) const {
  Array row = rowOf(operand, ofHead, position);
  int64_t depth = operand == Value ? settings.valueDepth : settings.keyDepth;
  Scalars values;
  for (int64_t done = 0; done < depth; done += members * kLanes)
    for (Scalar value : row.loadLanes((member * kLanes) + done, kLanes))
      values.push_back(value.to(zero.getType()));
  return values;
}

void AttentionTeams::store(const Array &row, Scalar start, ArrayRef<Scalar> values) const {
  for (int64_t done = 0; done < std::ssize(values); done += kLanes)
    row.storeLanes(start + (member * kLanes) + (done * members), values.slice(done, kLanes));
}

/// Quiet attention gives 0 for a query whose weights are NaN.
Scalar AttentionTeams::divided(Scalar sum, Scalar total) const {
  Scalar mean = sum * (zero.like(1) / total);
  return (settings.isQuiet ? (total > zero).select(mean, zero) : mean).to(settings.element);
}

void AttentionTeams::storeResult(Scalar query, Softmax softmax) const {
  for (Scalar &sum : softmax.sums)
    sum = divided(sum, softmax.total);
  store(rowOf(Output, head, query), b.index(0), softmax.sums);
}

Scalars AttentionTeams::scoresOf(Scalar query, ArrayRef<Scalar> factors, ArrayRef<Scalar> positions,
                                 ArrayRef<Scalars> rows) const {
  Scalars biases, scores(rows.size(), zero);
  for (Scalar position : positions) {
    // The stride is 0 or 1.
    Scalar index = smaller(position, keys - 1) * operands[Bias].strides[3].to(b.indexType());
    biases.push_back(settings.bias ? rowOf(Bias, head, query)[index].to(zero.getType()) : zero);
  }
  for (auto [score, row] : llvm::zip(scores, rows))
    for (auto [left, right] : llvm::zip(factors, row))
      score = b.make<math::FmaOp>(left, right, score);
  scores = b.reduce(scores, {members, 1}, std::plus<Scalar>());
  for (auto [score, bias, position] : llvm::zip(scores, biases, positions))
    score = (position < keysSeenBy(query))
                .select(b.make<math::FmaOp>(score, zero.likeReal(settings.scale), bias),
                        zero.likeReal(-HUGE_VAL));
  return scores;
}

void AttentionTeams::add(Softmax &softmax, ArrayRef<Scalar> scores,
                         ArrayRef<Scalars> values) const {
  Scalar before = softmax.largest;
  for (Scalar score : scores)
    softmax.largest = larger(softmax.largest, score);
  Scalar shrinking = exponential(before, softmax.largest);
  softmax.total = softmax.total * shrinking;
  for (Scalar &sum : softmax.sums)
    sum = sum * shrinking;
  for (auto [score, row] : llvm::zip(scores, values)) {
    Scalar weight = exponential(score, softmax.largest);
    softmax.total = softmax.total + weight;
    for (auto [sum, value] : llvm::zip(softmax.sums, row))
      sum = b.make<math::FmaOp>(weight, value, sum);
  }
}

SmallVector<AttentionTeams::Softmax> AttentionTeams::sweep(ArrayRef<Scalar> own, Scalar begin,
                                                           Scalar end, Scalar step, Scalar offset,
                                                           int64_t spacing) const {
  size_t part = settings.valueDepth / members;
  auto pack = [](ArrayRef<Softmax> all) {
    Scalars flat;
    for (const auto &[largest, total, sums] : all) {
      flat.append({largest, total});
      flat.append(sums);
    }
    return flat;
  };
  auto unpack = [&](ArrayRef<Scalar> flat) {
    SmallVector<Softmax> all;
    for (; !flat.empty(); flat = flat.drop_front(2 + part))
      all.push_back({flat[0], flat[1], Scalars(flat.slice(2, part))});
    return all;
  };
  auto factors =
      llvm::map_to_vector<2>(own, [&](Scalar query) { return load(Query, head, query); });
  Scalar group = head / (heads / groups);
  // A finite start gives hidden keys the weight 0, even before any other has been seen.
  SmallVector<Softmax> start(own.size(), {zero.likeReal(-FLT_MAX), zero, Scalars(part, zero)});
  return unpack(b.loop(begin, end, step, pack(start), [&](Scalar first, ArrayRef<Scalar> carried) {
    Scalars positions;
    SmallVector<Scalars> keyRows, valueRows;
    for (int64_t i : llvm::seq(kKeysAtOnce)) {
      positions.push_back(first + offset + (i * spacing));
      keyRows.push_back(load(Key, group, smaller(positions.back(), keys - 1)));
    }
    for (Scalar position : positions)
      // Its weight of 0 would make a NaN of an infinity in a row that stood in for it.
      valueRows.push_back(b.choose(
          position < keys, [&] { return load(Value, group, position); }, Scalars(part, zero)));
    SmallVector<Softmax> all = unpack(carried);
    for (auto [softmax, query, row] : llvm::zip(all, own, factors))
      add(softmax, scoresOf(query, row, positions, keyRows), valueRows);
    return pack(all);
  }));
}

void AttentionTeams::attendMany() {
  int64_t perBlock = queriesPerBlock(settings), perTeam = queriesPerTeam(settings);
  int64_t perWarp = kThreadsPerWarp / members * perTeam;
  Scalar blocksPerHead = (queries + (perBlock - 1)) / perBlock;
  Scalar block = (b.block(mlir::gpu::Dimension::y) * kMaxBlocks) + b.block();
  b.when(block < b.product({blocksPerHead, batches, heads}), [&] {
    Scalar first = (locate(block, blocksPerHead) * perBlock) + (team * perTeam);
    Scalar firstOfWarp = first / perWarp * perWarp;
    Scalar end =
        (firstOfWarp < queries).select(keysSeenBy(firstOfWarp + (perWarp - 1)), b.index(0));
    // Beyond the last query, a team repeats that.
    auto own = llvm::map_to_vector<4>(llvm::seq(perTeam),
                                      [&](int64_t i) { return smaller(first + i, queries - 1); });
    SmallVector<Softmax> all = sweep(own, b.index(0), end, b.index(kKeysAtOnce), b.index(0), 1);
    for (int64_t i : llvm::seq(perTeam))
      b.when(first + i < queries, [&] { storeResult(own[i], all[i]); });
  });
}

void AttentionTeams::attendFew() {
  Team across{kThreadsPerBlock / members, members};
  int64_t span = across.members * kKeysAtOnce;
  Scalar query = locate(b.block(), queries), share = b.block(mlir::gpu::Dimension::y);
  Softmax own =
      sweep(query, share * span, keysSeenBy(query), shares * span, team, across.members)[0];

  Scalar largest = b.reduce(own.largest, across, larger),
         shrinking = exponential(own.largest, largest);
  Scalars sums = own.sums;
  sums.push_back(own.total);
  for (Scalar &sum : sums)
    sum = sum * shrinking;
  sums = b.reduce(sums, across, std::plus<Scalar>(), team.equals(0));
  Scalar total = sums.pop_back_val();
  b.when(team.equals(0) & shares.equals(1), [&] { storeResult(query, {largest, total, sums}); });
  b.when(team.equals(0) & ~shares.equals(1), [&] {
    Array records = rowOf(Statistics, head, query);
    Scalar start = share * attention::floatsPerShare(settings.valueDepth);
    store(records, start, sums);
    b.when(member.equals(0),
           [&] { records.storeLanes(start + settings.valueDepth, {largest, total}); });
  });
}

void AttentionTeams::joinShares() {
  Scalar query = locate(b.block(), queries), element = b.thread();
  b.when(element < settings.valueDepth, [&] {
    Array records = rowOf(Statistics, head, query);
    auto addShare = [&](Scalar share, ArrayRef<Scalar> carried) {
      Scalar start = share * attention::floatsPerShare(settings.valueDepth);
      Scalars part = records.loadLanes(start + settings.valueDepth, 2);
      Scalar sum = records[start + element], largest = larger(carried[0], part[0]);
      Scalar old = exponential(carried[0], largest), fresh = exponential(part[0], largest);
      return Scalars{largest, (carried[1] * old) + (part[1] * fresh),
                     (carried[2] * old) + (sum * fresh)};
    };
    Scalars whole =
        b.loop(b.index(0), shares, b.index(1), {zero.likeReal(-FLT_MAX), zero, zero}, addShare);
    b.unroll(whole.front(), 8);
    rowOf(Output, head, query).store(element, divided(whole[2], whole[1]));
  });
}

} // namespace dtf::gpu
