// What dtf-tblgen reads. Each instruction is declared beside its op.

include "dtf/Dialect/Ops.td"
include "dtf/Dialect/Gpu/Ops.td"

// The attributes that an instruction may have, beside enums. Each C++ type needs a case in the
// reader and the writer of dtf/Formats/Instructions.h.
class Dtf_Field<Attr attribute, string type> {
  Attr source = attribute;
  string cppType = type;
}

def : Dtf_Field<UnitAttr, "bool">;
def : Dtf_Field<I64Attr, "int64_t">;
def : Dtf_Field<F64Attr, "double">;
def : Dtf_Field<DenseI64ArrayAttr, "::dtf::Shape">;
def : Dtf_Field<StrAttr, "std::string">;
def : Dtf_Field<SymbolRefAttr, "std::string">;
def : Dtf_Field<StrArrayAttr, "std::vector<std::string>">;
def : Dtf_Field<SymbolRefArrayAttr, "std::vector<std::string>">;
def : Dtf_Field<Dtf_WindowAttr, "::dtf::Window">;
