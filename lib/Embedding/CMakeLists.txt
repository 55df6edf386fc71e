dtf_c_library(Runtime SOURCES Entry.cpp Run.cpp Session.cpp Task.cpp LINKS dtf::Training)
