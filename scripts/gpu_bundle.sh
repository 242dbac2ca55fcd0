#!/usr/bin/env bash
# Gathers in dist/gpu all that bench/gpu.py needs on a GPU machine without a package source.
set -euo pipefail
cd "$(dirname "$0")/.."

bundle=dist/gpu
rm -rf $bundle
mkdir -p $bundle/{bin,lib,bench,examples}
cp build/bin/wattline $bundle/bin/
cp build/lib/libwattline.so $bundle/lib/
cp -rL build/lib/wattline $bundle/lib/
cp build/bench/{cuda_launch,sensor_cost,libbare_cupti.so} $bundle/bench/
cp build/examples/demo $bundle/examples/
# The libraries that another distribution may lack. bench/gpu.py adds support/ to the path. The
# command's stay off the path, where this OpenSSL would replace the one that Python was built for.
copy_libraries() {
  mkdir "$3"
  ldd "$1" | awk -v names="$2" '$1 ~ names { print $3 }' | xargs cp -L -t "$3"
}
copy_libraries $bundle/examples/demo OpenCL $bundle/support
copy_libraries $bundle/bin/wattline 'simdjson|httplib|ssl|crypto|brotli|curses|tinfo' $bundle/private
.venv/bin/patchelf --force-rpath --set-rpath "\$ORIGIN/../private" $bundle/bin/wattline
# For PYTHONPATH. The GPU machines that we test on have Python 3.12.
if scripts/wheels.sh 3.12; then
  .venv/bin/pip install --quiet --no-index --no-deps --python-version 3.12 \
    --platform "manylinux_2_35_$(uname -m)" --target $bundle/python --find-links dist wattline
fi
echo "On the GPU machine: python3 bench/gpu.py --build $bundle"
