// The logistic map, which has no closed form at this rate.

#include <stdio.h>
#include <stdlib.h>

int main(int argc, char **argv) {
  long turns = argc > 1 ? strtol(argv[1], NULL, 10) : 0;
  double x = 0.25;
  for (long turn = 0; turn < turns; ++turn)
    x = (3.9 * x) * (1 - x);
  printf("%.17g\n", x);
  return 0;
}
