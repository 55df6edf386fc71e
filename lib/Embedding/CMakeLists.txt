dtf_c_library(Runtime SOURCES Entry.cpp Run.cpp Session.cpp Task.cpp LINKS dtf::Training)

# The same code for dtf-serve, which would otherwise hold two copies of the runtime.
dtf_library(Embedding SOURCES $<TARGET_OBJECTS:dtf-runtime> LINKS dtf::Training)
