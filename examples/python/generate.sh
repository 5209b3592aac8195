#!/bin/sh
# Makes the package `lanes.v1`, with its types, beside this script.
set -eu
cd "$(dirname "$0")"
python -m grpc_tools.protoc --proto_path=../../proto \
  --python_out=. --grpc_python_out=. --mypy_out=quiet:. --mypy_grpc_out=quiet:. \
  ../../proto/lanes/v1/*.proto
