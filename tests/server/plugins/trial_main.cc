// Stands in for spoold as the program that tries plugins.

#include <cstdlib>
#include <string>
#include <vector>

#include "server/plugins/plugin_trial.h"

int main(int argc, char** argv) {
  spool::server::ServeTrial(std::vector<std::string>(argv + 1, argv + argc));
  return EXIT_FAILURE;
}
