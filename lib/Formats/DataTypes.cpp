#include "dtf/Formats/DataTypes.h"

namespace dtf {

std::optional<ElementType> fromDataType(int number) {
  for (const ElementInfo &info : kElementInfos)
    if (number != 0 && info.tensorFlowType == number)
      return info.type;
  return std::nullopt;
}

int toDataType(ElementType type) { return infoOf(type).tensorFlowType; }

} // namespace dtf
