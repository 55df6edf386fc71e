dtf_tablegen(generated Transforms/Passes.td Transforms/Passes.h.inc -gen-pass-decls -name Transforms)
dtf_mlir_library(Transforms
  SOURCES ${generated}
          FlattenScopes.cpp InsertChecks.cpp Liveness.cpp LoadWeights.cpp OrderEffects.cpp Prune.cpp
          Rewriting.cpp
          Fusion/Decompose.cpp Fusion/Fuse.cpp Fusion/FuseEpilogues.cpp Fusion/FuseRows.cpp
          Gradients/Activity.cpp Gradients/Differentiate.cpp Gradients/LockStep.cpp
          Gradients/Minimize.cpp
          Partitioning/InsertSendRecv.cpp Partitioning/Partition.cpp Partitioning/ReduceTraffic.cpp
          Partitioning/SimplifyTokens.cpp Partitioning/VerifyPlan.cpp
          Placement/AutoPlacer.cpp Placement/Complaints.cpp Placement/Groups.cpp
          Placement/LikelyShapes.cpp Placement/OpWork.cpp Placement/Place.cpp Placement/Placer.cpp
          Placement/Requests.cpp Placement/RulesFile.cpp Placement/StepGraph.cpp
          Scheduling/PlanMemory.cpp Scheduling/Schedule.cpp
  LINKS dtf::GpuDialect dtf::Formats dtf::Planner)
