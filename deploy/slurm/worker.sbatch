#!/usr/bin/env bash
# Runs one worker as a Slurm job. The script's arguments are passed to the worker. Options given to
# sbatch override the SBATCH lines below.
#   export WARPWATCH_SERVER=https://farm.example.org:7447 WARPWATCH_TOKEN=ww_…
#   sbatch --gres=gpu:1 --array=1-8 deploy/slurm/worker.sbatch
#
#SBATCH --job-name=warpwatch
#SBATCH --cpus-per-task=4
#SBATCH --time=4:00:00
# The worker stops taking tasks ten minutes before the time limit. At the limit, it returns any
# unfinished tasks to the queue.
#SBATCH --signal=B:TERM@600
set -euo pipefail

# Slurm sets this variable to the allocated GPUs, and leaves it unset if there are none.
export CUDA_VISIBLE_DEVICES=${CUDA_VISIBLE_DEVICES:--1}
# The job's memory, in MiB. The worker's limit is set below Slurm's, so that a task that uses too
# much memory fails with a clear message.
memory=${SLURM_MEM_PER_NODE:-$((${SLURM_MEM_PER_CPU:-0} * ${SLURM_CPUS_PER_TASK:-1}))}
((memory == 0)) || [[ $* == *--max-memory* ]] || set -- --max-memory "$((memory * 8 / 10))M" "$@"
exec warpwatch-worker --name "slurm-$SLURM_JOB_ID" --label "slurm=$SLURM_JOB_PARTITION" \
  --build-slots "${SLURM_CPUS_PER_TASK:-1}" --idle-exit "${WARPWATCH_IDLE_EXIT:-10m}" "$@"
