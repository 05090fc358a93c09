#!/usr/bin/env bash
# Usage: clean_install.sh VENV PIP_ARGUMENTS...
# Makes VENV with only the torch that the arguments name. Then installs the package there as users
# do, from a wheel and from a git URL: nothing may be replaced, and both back ends must compile.
set -euo pipefail
root=$(realpath "$(dirname "$0")/..")
"${PYTHON:-python3}" -m venv --clear "$1"
bin=$(realpath "$1")/bin
"$bin/pip" install "${@:2}"
before=$("$bin/pip" freeze)

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
git init --quiet project
cp -a "$root"/{pyproject.toml,README.md,.gitignore,gemm_suite,cuda_src,triton_kernels,results} project
git -C project add --all
git -C project -c user.name=test -c user.email=test@localhost commit --quiet --message=copy
"$bin/pip" wheel --quiet --no-deps ./project

for source in ./*.whl "git+file://$scratch/project"; do
  "$bin/pip" install --quiet "$source"
  "$bin/pip" check
  if grep --fixed-strings --line-regexp --invert-match --file=<("$bin/pip" freeze) <<<"$before"; then
    echo "installing $source replaced those" >&2
    exit 1
  fi
  GEMM_SUITE_CACHE=$(mktemp -d -p .) "$bin/python" - <<'PYTHON'
import torch, triton
from gemm_suite.analysis.inspection.architectures import H100
from gemm_suite.analysis.inspection.compiling import compile_plan
from gemm_suite.cuda.nvrtc import nvrtc_version
from gemm_suite.registry.public import APIS
from gemm_suite.registry.stages import STAGES
from gemm_suite.triton_kernels.core.problem import Problem

problem = Problem.dense(1024, 1024, 1024, torch.bfloat16, layout="nt")
for api in APIS.values():
    assert compile_plan(api.library.select(problem, H100)).name == "gemm_fitted_tiles"
assert compile_plan(STAGES["wmma"].cuda.plan(problem, H100)).uses("wmma.mma")  # needs crt/mma.h
assert nvrtc_version().split(".")[0] == torch.version.cuda.split(".")[0]
print(f"torch {torch.__version__}, Triton {triton.__version__}, NVRTC {nvrtc_version()}")
PYTHON
  "$bin/pip" uninstall --quiet --yes gemm-suite
done
