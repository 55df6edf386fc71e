foreach(kind decls defs)
  if(kind STREQUAL decls)
    set(suffix h.inc)
  else()
    set(suffix cpp.inc)
  endif()
  dtf_tablegen(generated Dialect/Ops.td Dialect/Dialect.${suffix} -gen-dialect-${kind} -dialect=dtf)
  dtf_tablegen(generated Dialect/Ops.td Dialect/Ops.${suffix} -gen-op-${kind})
  dtf_tablegen(generated Dialect/Base.td Dialect/Types.${suffix} -gen-typedef-${kind}
               -typedefs-dialect=dtf)
  dtf_tablegen(generated Dialect/Interfaces.td Dialect/Interfaces.${suffix} -gen-op-interface-${kind})
  dtf_tablegen(generated Dialect/Attributes.td Dialect/Attributes.${suffix} -gen-attrdef-${kind}
               -attrdefs-dialect=dtf)
  dtf_tablegen(generated Dialect/Attributes.td Dialect/Enums.${suffix} -gen-enum-${kind})
endforeach()
add_custom_target(DtfDialectGenerated DEPENDS ${generated})

file(CONFIGURE OUTPUT Precompiled.cpp CONTENT "")
dtf_library(Precompiled
  SOURCES ${CMAKE_CURRENT_BINARY_DIR}/Precompiled.cpp
  LINKS dtf::Support ${DTF_SHARED_MLIR} ${DTF_SHARED_LLVM})
target_include_directories(DtfPrecompiled SYSTEM PUBLIC ${LLVM_INCLUDE_DIR})
target_precompile_headers(DtfPrecompiled PRIVATE Precompiled.h)
target_compile_options(DtfPrecompiled PRIVATE ${DTF_MLIR_OPTIONS})
add_dependencies(DtfPrecompiled DtfDialectGenerated)

# It stands apart, since it knows the GPU's dialect too.
dtf_mlir_library(PassOrder SOURCES PassOrder.cpp LINKS dtf::GpuDialect)

dtf_mlir_library(Dialect
  SOURCES Annotations.cpp Attributes.cpp ControlGradients.cpp Dialect.cpp Dims.cpp Expr.cpp
          ExprShapes.cpp Fusion.cpp Gradients.cpp OpHelpers.cpp OpRules.cpp Ops.cpp Optimizers.cpp
          PackedWeights.cpp Parameters.cpp Syntax.cpp Tensors.cpp Types.cpp
          SelectionOps.cpp StringOps.cpp AttentionOp.cpp QuantizedMatmulOp.cpp SequenceOps.cpp
          AttentionGradientOp.cpp ParsingOps.cpp ReaderOps.cpp RotaryOp.cpp
          Datasets.cpp DatasetOps.cpp DatasetSyntax.cpp
          ControlOps.cpp ElementwiseOps.cpp EpilogueOps.cpp ListOps.cpp MathOps.cpp OnceOps.cpp
          PlanOps.cpp ShapeOps.cpp SharedOps.cpp SlicingOps.cpp StateOps.cpp StorageOps.cpp
          SparseOps.cpp TrainingOps.cpp WindowOps.cpp)
# These two are nearly all generated, and take a minute each.
set_source_files_properties(Dialect.cpp Ops.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
