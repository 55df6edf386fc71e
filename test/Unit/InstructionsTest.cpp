#include "dtf/Formats/Instructions.h"
#include "dtf/program.pb.h"

#include <gtest/gtest.h>

#include <map>
#include <set>

namespace dtf::instr {
namespace {

/// Gives each field a value that is not its default, and that differs from the others.
class Filler {
public:
  void required(const char *name, auto &field) {
    needed.insert(name);
    fill(field);
  }
  template <typename T>
  void optional(const char *, T &field, const std::type_identity_t<T> &) {
    fill(field);
  }

  std::set<std::string> needed;
  size_t count = 0;

private:
  int64_t next() { return static_cast<int64_t>(++count) + 1; }

  void fill(bool &field) { field = next() > 0; }
  void fill(int64_t &field) { field = -next(); }
  void fill(double &field) { field = static_cast<double>(next()) / 3; }
  void fill(Shape &field) { field = {next(), -1}; }
  void fill(std::string &field) { field = strCat(next()); }
  void fill(std::vector<std::string> &field) { field = {strCat(next()), ""}; }
  void fill(Window &field) { field.strides[1] = next(); }
  template <typename T>
  void fill(std::optional<T> &field) {
    fill(field.emplace());
  }
  template <typename Enum>
    requires std::is_enum_v<Enum>
  void fill(Enum &field) {
    next();
    field = Enum{1};
  }
};

struct Sample {
  proto::Instruction encoded;
  Filler filler;
  /// What writing it again gives, after it has been read.
  proto::Instruction again;
};

template <typename T>
Sample sampleOf() {
  Sample sample;
  T written, reread;
  T::forEachField(written, sample.filler);
  write(written, sample.encoded);
  for (int i = 0; i < written.traits().numBlocks; ++i)
    sample.encoded.add_blocks();
  if (read(sample.encoded, reread).ok())
    write(reread, sample.again);
  return sample;
}

std::vector<Sample> allSamples() {
#define DTF_ENTRY(Name) sampleOf<Name>(),
  return {DTF_CPU_INSTRUCTIONS(DTF_ENTRY) DTF_GPU_INSTRUCTIONS(DTF_ENTRY)};
#undef DTF_ENTRY
}

std::map<std::string, std::string> attributesOf(const proto::Instruction &encoded) {
  std::map<std::string, std::string> all;
  for (const auto &[name, value] : encoded.attributes())
    all[name] = value.SerializeAsString();
  return all;
}

void expectRefusal(const proto::Instruction &encoded, const std::string &name) {
  std::string message = inspect(encoded).status().message();
  for (const std::string &word : {encoded.op(), name})
    EXPECT_NE(message.find("'" + word + "'"), std::string::npos) << word << " in: " << message;
}

TEST(Instructions, ReadWhatWasWritten) {
  for (const Sample &sample : allSamples()) {
    EXPECT_EQ(sample.again.op(), sample.encoded.op());
    EXPECT_EQ(attributesOf(sample.again), attributesOf(sample.encoded)) << sample.encoded.op();
    // Two fields with one name would share an attribute.
    EXPECT_EQ(sample.encoded.attributes().size(), sample.filler.count) << sample.encoded.op();
  }
}

TEST(Instructions, RefuseFaultyAttributesByName) {
  for (const Sample &sample : allSamples()) {
    proto::Instruction faulty = sample.encoded;
    (*faulty.mutable_attributes())["novel"].add_ints(1);
    expectRefusal(faulty, "novel");

    for (const auto &[name, value] : sample.encoded.attributes()) {
      faulty = sample.encoded;
      proto::Attribute &retyped = (*faulty.mutable_attributes())[name] = {};
      value.ints().empty() ? retyped.add_ints(1) : retyped.add_strings("1");
      expectRefusal(faulty, name);

      faulty.mutable_attributes()->erase(name);
      if (sample.filler.needed.contains(name))
        expectRefusal(faulty, name);
      else
        EXPECT_TRUE(inspect(faulty).ok()) << faulty.op() << " without " << name;
    }
  }
}

TEST(Instructions, RefuseValuesThatTheirTypeLacks) {
  for (auto [name, number] : {std::pair("reduction", 5), {"reduction", 256}, {"reverse", 2}}) {
    proto::Instruction scan = sampleOf<Scan>().encoded;
    (*scan.mutable_attributes())[name].set_ints(0, number);
    expectRefusal(scan, name);
  }
  proto::Instruction pool = sampleOf<Pool>().encoded;
  (*pool.mutable_attributes())["window"].set_ints(2, 0);
  expectRefusal(pool, "window");

  proto::Instruction loop = sampleOf<While>().encoded;
  loop.mutable_blocks()->RemoveLast();
  EXPECT_EQ(inspect(loop).status().message(),
            "the instruction 'while' must have 2 blocks, but has 1");
}

TEST(Instructions, LeaveOutDefaults) {
  proto::Instruction encoded;
  write(Gather{.axis = 0, .batchDims = 0}, encoded);
  EXPECT_EQ(encoded.attributes().size(), 1U);
  EXPECT_TRUE(encoded.attributes().contains("axis"));
}

TEST(Instructions, KnowTheirEffects) {
  EXPECT_EQ(Launch{.numVariables = 0}.traits().effect, StateEffect::None);
  EXPECT_EQ(Launch{.numVariables = 2}.traits().effect, StateEffect::Variables);
  EXPECT_EQ(stateEffectOf(sampleOf<GpuAssign>().encoded), StateEffect::Lasting);
  EXPECT_TRUE(Dequeue().traits().waits);
  EXPECT_FALSE(Close().traits().waits);
}

} // namespace
} // namespace dtf::instr
