# dtf-serve links this one. With the shared library, it would hold two copies of the runtime.
dtf_library(Embedding SOURCES Entry.cpp Run.cpp Session.cpp Task.cpp LINKS dtf::Training)
dtf_c_library(Runtime SOURCES $<TARGET_OBJECTS:DtfEmbedding> LINKS dtf::Training)
