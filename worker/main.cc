#include "worker/daemon/command_line.h"

int main(int argc, char** argv) {
  return warpwatch::WorkerMain({argv + 1, argv + argc}, *warpwatch::MakeRealGpus());
}
