dtf_library(Planner SOURCES CostModel.cpp LINKS dtf::Support)
