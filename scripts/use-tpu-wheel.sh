#!/bin/sh
# Swaps TensorFlow for its TPU build in the active environment. Run it after `pip install .`.
#
# The builds own one import name, so pip cannot be asked for "either". tensorflow-tpu aborts with the
# newest libtpu, hence that pin. TF-GAN needs tf-keras, which would bring the plain build back.
set -eu
tensorflow='tensorflow-tpu==2.20.0'
libtpu='libtpu>=0.0.21,<0.0.22'  # 0.0.21 has no wheel for Python 3.13, and 0.0.21.1 has
keras='tf-keras==2.20.*'

if ! python -c 'import sys; sys.exit(not (3, 11) <= sys.version_info[:2] <= (3, 13))'; then
    echo "The TPU build needs Python 3.11 to 3.13, and this is $(python --version)." >&2
    echo "Nothing was changed." >&2
    exit 1
fi

# Everything is fetched before anything is removed.
wheels=$(mktemp -d)
trap 'rm -rf "$wheels"' EXIT
if ! python -m pip download --quiet --dest "$wheels" "$tensorflow" "$libtpu" ||
    ! python -m pip download --quiet --dest "$wheels" --no-deps "$keras"; then
    echo "The TPU build could not be fetched for this Python and machine. Nothing was changed." >&2
    exit 1
fi

python -m pip uninstall --quiet --yes tensorflow tensorflow-cpu tensorflow-tpu tf-keras
python -m pip install --quiet --no-warn-conflicts --no-index --find-links "$wheels" "$tensorflow" "$libtpu"
python -m pip install --quiet --no-deps --no-index --find-links "$wheels" "$keras"
