#!/usr/bin/env bash
# run_filecheck.sh FILE TOOL...: the body of a filecheck_test.

set -euo pipefail
file=$1
for tool in "${@:2}"; do
  PATH=$PWD/$(dirname "$tool"):$PATH
done

commands=$(sed -n 's|^\s*// RUN: *||p' "$file")
if [[ -z $commands ]]; then
  echo "$file has no RUN line" >&2
  exit 1
fi
commands=${commands//%s/$file}
exec bash -euxo pipefail -c "${commands//%t/$TEST_TMPDIR/temporary}"
