#!/bin/bash
# Map a library in 100 shards:  sbatch classify.slurm /data/books /data/maps
# Submit it again to resume after a timeout.
#SBATCH --job-name=genremap
#SBATCH --array=1-100
#SBATCH --cpus-per-task=8
#SBATCH --mem-per-cpu=600M
#SBATCH --time=04:00:00

# The number of shards is fixed, so that resubmitting a few of them does not move any volume.
genremap classify "$1" -o "$2" --stubbytree \
  --shard "$SLURM_ARRAY_TASK_ID/100" --jobs "$SLURM_CPUS_PER_TASK"
