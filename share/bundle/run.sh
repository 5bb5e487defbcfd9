#!/bin/sh
# run.sh [TOOLKIT]
#
# Builds replay.cc with the nvcc in the folder TOOLKIT, or else with the one on PATH, and runs it.
set -eu
nvcc=nvcc
[ $# = 0 ] || nvcc=$(cd "$1" && pwd)/bin/nvcc
cd "$(dirname "$0")"
"$nvcc" -std=c++17 -O2 -cudart none replay.cc -o replay -ldl
exec ./replay
