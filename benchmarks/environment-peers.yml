# What the benchmarks measure flowrun beside.
name: flowrun-peers
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.13
  - distributed=2026.8
  - pytorch=2.10.0=cpu_mkl*
  - torchvision=0.25
  - cloudpickle=3.1
  - scikit-learn=1.9
  - greenlet=3.5
  - pip
  - pip:
      - cmaes==0.*
      - coco-experiment==2.8.*
      - hyperqueue==0.27.*
      - metaflow==2.19.*
      - optuna==5.1.*
