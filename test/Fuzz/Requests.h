// The parsers of dtf-serve.

#ifndef DTF_TEST_FUZZ_REQUESTS_H
#define DTF_TEST_FUZZ_REQUESTS_H

#include <string_view>

/// The first byte says how many at the end are binary data.
void fuzzJsonRequest(std::string_view bytes);
void fuzzProtobufRequest(std::string_view bytes);
void fuzzPath(std::string_view bytes);

#endif // DTF_TEST_FUZZ_REQUESTS_H
