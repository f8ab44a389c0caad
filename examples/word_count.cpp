#include "examples/word_count.h"

int main(int argc, char** argv) { return millrace::run(examples::word_count("-"), argc, argv); }
