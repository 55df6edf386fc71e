#include "dtf/Driver/Commands.h"

int main(int argc, char **argv) { return dtf::serveCommand(argc, argv); }
