name: flowrun-lint
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clang-format=22.1
  - clang-tools=22.1
  - shellcheck=0.11
