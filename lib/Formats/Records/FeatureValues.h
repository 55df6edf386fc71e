// One `tf.train.Feature`: a list of floats, of integers or of strings.

#ifndef DTF_FORMATS_RECORDS_FEATUREVALUES_H
#define DTF_FORMATS_RECORDS_FEATUREVALUES_H

#include "dtf/Support/Tensor.h"

namespace dtf {

/// Checks a serialised feature, and counts its values. One that is empty has none, of any type.
Status countValues(std::string_view feature, ElementType element, int64_t &count);
/// Writes the values of a feature that has been counted, from element `first` on. Returns how many.
int64_t copyValues(std::string_view feature, const Tensor &values, int64_t first);

} // namespace dtf

#endif // DTF_FORMATS_RECORDS_FEATUREVALUES_H
