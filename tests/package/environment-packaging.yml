# What builds the conda recipe.
channels:
  - conda-forge
  - nodefaults
dependencies:
  - rattler-build=0.63
