#include "dtf/Driver/Commands.h"

int main(int argc, char **argv) { return dtf::runCommand(argc, argv); }
