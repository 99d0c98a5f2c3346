#!/bin/bash
# Training on two nodes of four ranks each. NOT RUN: no test has a Slurm cluster.
#
#   ingot compile model.onnx --loss softmax-cross-entropy --optimizer adamw --devices 8 -o model.ingot
#   sbatch slurm.sbatch    # from a folder that all nodes share

#SBATCH --nodes=2
#SBATCH --ntasks-per-node=4
#SBATCH --cpus-per-task=8
#SBATCH --time=12:00:00

# A secret for this job alone. Without it, ranks use ~/.config/ingot/job-token, which all nodes must share.
INGOT_JOB_TOKEN=$(openssl rand -hex 16)
export INGOT_JOB_TOKEN

# srun replaces no task, so the whole step starts again, and resumes from its checkpoint.
for _ in 1 2 3; do
  srun --cpus-per-task="$SLURM_CPUS_PER_TASK" \
    ingot train model.ingot --data 'train_*.tfrecords' --epochs 90 \
    --checkpoint-dir checkpoints --save weights.safetensors
  status=$?
  # srun gives its tasks' highest status: 3 after a loss, or above 128 for a task that was killed.
  ((status >= 3)) || break
done
exit "$status"
