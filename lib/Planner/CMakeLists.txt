dtf_library(Planner
  SOURCES Annealing.cpp Benchmark.cpp Calibration.cpp CostModel.cpp ListScheduling.cpp Loads.cpp
          Orders.cpp Planner.cpp Refinement.cpp Routes.cpp Simulator.cpp Stages.cpp Trace.cpp Units.cpp
  LINKS dtf::Support)
