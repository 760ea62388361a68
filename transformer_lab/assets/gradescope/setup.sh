#!/usr/bin/env bash
# Gradescope runs this once, to build the autograder's image.
set -euo pipefail
cd "${AUTOGRADER:-/autograder}"

# The image's own Python and pip may be too old, so they only fetch uv. It
# installs the Python that the course is tested with, and a current pip.
python3 -m pip install --target uv uv
uv/bin/uv venv --seed --python 3.11.7 venv

install="venv/bin/pip install --no-cache-dir -c source/constraints.txt"
$install torch --no-deps \
  --index-url "${TORCH_INDEX:-https://download.pytorch.org/whl/cpu}"
$install -r source/requirements.txt

# If anything is missing, fail now and not at the first submission.
PYTHONPATH=source venv/bin/python -c 'import transformer_lab.teaching'
