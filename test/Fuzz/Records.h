// The fuzzers of record files and of the parsers of their records. The first byte picks the
// settings.

#ifndef DTF_TEST_FUZZ_RECORDS_H
#define DTF_TEST_FUZZ_RECORDS_H

#include <string_view>

void fuzzRecordFile(std::string_view bytes);
void fuzzCsv(std::string_view bytes);
void fuzzExamples(std::string_view bytes);
/// Numbers as text, raw bytes, and serialised tensors.
void fuzzValues(std::string_view bytes);
void fuzzImage(std::string_view bytes);

#endif // DTF_TEST_FUZZ_RECORDS_H
