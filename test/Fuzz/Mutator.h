#ifndef DTF_TEST_FUZZ_MUTATOR_H
#define DTF_TEST_FUZZ_MUTATOR_H

#include <google/protobuf/message.h>

#include <string>
#include <vector>

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's own, for bytes.
extern "C" size_t LLVMFuzzerMutate(char *data, size_t size, size_t room);

/// Changes a few fields of a message that holds nodes. Changes to its bytes would nearly all end in
/// protobuf's parser, while these reach the converters.
void mutate(google::protobuf::Message &message, const std::vector<std::string> &ops, unsigned seed);

#endif // DTF_TEST_FUZZ_MUTATOR_H
