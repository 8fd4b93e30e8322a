#!/usr/bin/env bash
# Run from the model's repository on a login node, with its environment active:
#   slurm.sh MODEL
set -euo pipefail

model=${1:-mace-omat}
pytest-cleavage fetch paper --model "$model"  # Compute nodes are often offline.
parts=$(mktemp -d "$PWD/parts-XXXXXX")

array=$(sbatch --parsable --array=1-8 --gres=gpu:1 --cpus-per-task=4 --mem=32G --time=1:00:00 \
    --requeue --wrap \
    "pytest --cleavage-only --cleavage-model='$model' --cleavage-data=paper \
        --cleavage-device=cuda -n 4 --cleavage-resume \
        --cleavage-part=\$SLURM_ARRAY_TASK_ID/8 --cleavage-json='$parts'/\$SLURM_ARRAY_TASK_ID.json")

sbatch --dependency="afterany:${array%%;*}" --mem=8G --time=0:15:00 --wrap \
    "pytest-cleavage merge '$parts'/*.json --html report.html"
