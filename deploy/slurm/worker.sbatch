#!/usr/bin/env bash
# One worker as a Slurm job. Arguments go to the worker, and sbatch's own options override these.
#   export WARPWATCH_SERVER=https://farm.example.org:7447 WARPWATCH_TOKEN=ww_…
#   sbatch --gres=gpu:1 --array=1-8 deploy/slurm/worker.sbatch
#
#SBATCH --job-name=warpwatch
#SBATCH --cpus-per-task=4
#SBATCH --time=4:00:00
# Ten minutes before its limit it stops taking tasks. At the limit it hands back any that is left.
#SBATCH --signal=B:TERM@600
set -euo pipefail

# Slurm names the GPUs that it allots, and leaves this unset if there are none.
export CUDA_VISIBLE_DEVICES=${CUDA_VISIBLE_DEVICES:--1}
# In MiB. Below Slurm's own limit, so that a task which passes it is told so.
memory=${SLURM_MEM_PER_NODE:-$((${SLURM_MEM_PER_CPU:-0} * ${SLURM_CPUS_PER_TASK:-1}))}
((memory == 0)) || [[ $* == *--max-memory* ]] || set -- --max-memory "$((memory * 8 / 10))M" "$@"
exec warpwatch-worker --name "slurm-$SLURM_JOB_ID" --label "slurm=$SLURM_JOB_PARTITION" \
  --build-slots "${SLURM_CPUS_PER_TASK:-1}" --idle-exit "${WARPWATCH_IDLE_EXIT:-10m}" "$@"
