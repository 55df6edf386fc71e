dtf_tablegen(generated Transforms/Passes.td Transforms/Passes.h.inc -gen-pass-decls -name Transforms)
dtf_tablegen(generated Transforms/Optimize/Passes.td Transforms/Optimize/Passes.h.inc
             -gen-pass-decls -name Optimize)
dtf_mlir_library(Transforms
  SOURCES ${generated}
          CarryState.cpp FlattenScopes.cpp InsertChecks.cpp Liveness.cpp LoadWeights.cpp OrderEffects.cpp Prune.cpp
          Rewriting.cpp
          Fusion/Decompose.cpp Fusion/Fuse.cpp Fusion/FuseEpilogues.cpp Fusion/FuseRotations.cpp
          Fusion/FuseReductions.cpp Fusion/FuseRows.cpp Fusion/Merging.cpp Fusion/Repeating.cpp
          Fusion/FuseUpdates.cpp Fusion/UpdateInPlace.cpp
          Gradients/Activity.cpp Gradients/Differentiate.cpp Gradients/LockStep.cpp
          Gradients/Minimize.cpp Gradients/Round.cpp Gradients/Settings.cpp Gradients/Synchronize.cpp
          Gradients/UpdatePhase.cpp
          Optimize/Attention.cpp Optimize/AttentionGradient.cpp Optimize/CausalMasks.cpp Optimize/Scores.cpp
          Optimize/ConstantWork.cpp Optimize/Hoist.cpp Optimize/NodeLog.cpp Optimize/Optimize.cpp Optimize/Padding.cpp
          Optimize/Broadcasts.cpp Optimize/Reshapes.cpp Optimize/Scales.cpp Optimize/SinkTransposes.cpp
          Optimize/Transposes.cpp
          Partitioning/DistinctIds.cpp
          Partitioning/InsertSendRecv.cpp Partitioning/Partition.cpp Partitioning/ReduceTraffic.cpp
          Partitioning/SimplifyTokens.cpp Partitioning/VerifyPlan.cpp
          Placement/AutoPlacer.cpp Placement/Complaints.cpp Placement/Groups.cpp
          Placement/LikelyShapes.cpp Placement/OpWork.cpp Placement/Place.cpp Placement/Placer.cpp
          Placement/Options.cpp Placement/Requests.cpp Placement/RulesFile.cpp Placement/StepGraph.cpp
          Scheduling/PlanMemory.cpp Scheduling/Schedule.cpp
  LINKS dtf::PassOrder dtf::Formats dtf::Planner)
