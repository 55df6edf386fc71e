// A tool of the wheel whose code is in one of the two libraries.

int DTF_MAIN(int count, char **arguments);

int main(int count, char **arguments) { return DTF_MAIN(count, arguments); }
