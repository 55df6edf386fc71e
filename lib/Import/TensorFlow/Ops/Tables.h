#ifndef DTF_IMPORT_TENSORFLOW_OPS_TABLES_H
#define DTF_IMPORT_TENSORFLOW_OPS_TABLES_H

#include "../Converter.h"

namespace dtf::import::tensorflow {

/// Makes these the contents of the table that is the node's first input.
void fillTable(NodeContext &node, Expr keys, Expr values);

} // namespace dtf::import::tensorflow

#endif // DTF_IMPORT_TENSORFLOW_OPS_TABLES_H
