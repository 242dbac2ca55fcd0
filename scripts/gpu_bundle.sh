#!/usr/bin/env bash
# Gathers in dist/gpu all that bench/gpu.py needs on a GPU machine without a package source.
set -euo pipefail
cd "$(dirname "$0")/.."

bundle=dist/gpu
rm -rf $bundle
mkdir -p $bundle/{bin,lib,bench,examples}
cp build/bin/wattline $bundle/bin/
cp build/lib/libwattline.so $bundle/lib/
cp build/bench/{cuda_launch,sensor_cost,libbare_cupti.so} $bundle/bench/
cp build/examples/demo $bundle/examples/
# The libraries that another distribution may lack. bench/gpu.py adds this folder to the path.
mkdir $bundle/support
ldd $bundle/bin/wattline $bundle/examples/demo | awk '/simdjson|OpenCL/ { print $3 }' |
  xargs cp -L -t $bundle/support
# For PYTHONPATH. The GPU machines that we test on have Python 3.12.
if scripts/wheels.sh 3.12; then
  .venv/bin/pip install --quiet --no-index --no-deps --python-version 3.12 \
    --platform "manylinux_2_35_$(uname -m)" --target $bundle/python --find-links dist wattline
fi
echo "On the GPU machine: python3 bench/gpu.py --build $bundle"
