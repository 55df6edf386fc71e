dtf_tablegen(generated Transforms/Passes.td Transforms/Passes.h.inc -gen-pass-decls -name Transforms)
dtf_mlir_library(Transforms
  SOURCES ${generated} Decompose.cpp FlattenScopes.cpp Fuse.cpp FuseEpilogues.cpp FuseRows.cpp InsertSendRecv.cpp Liveness.cpp
          InsertChecks.cpp LoadWeights.cpp
          OrderEffects.cpp Partition.cpp Place.cpp PlanMemory.cpp Prune.cpp ReduceTraffic.cpp
          Rewriting.cpp Schedule.cpp SimplifyTokens.cpp VerifyPlan.cpp
          Differentiate.cpp Gradients/Adjoints.cpp Gradients/ControlFlow.cpp
          Gradients/LockStep.cpp Gradients/Minimize.cpp Gradients/Rules.cpp
          Placement/AutoPlacer.cpp Placement/LikelyShapes.cpp Placement/OpWork.cpp Placement/StepGraph.cpp
          Placement/Complaints.cpp Placement/Groups.cpp Placement/Placer.cpp Placement/Requests.cpp
          Placement/RulesFile.cpp
  LINKS dtf::GpuDialect dtf::Formats dtf::Planner)
