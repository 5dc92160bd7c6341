# conda env create -f environment.yml
# Conda supplies Python and JupyterLab. The package's own dependencies come from pyproject.toml.
name: gemm-lessons
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - jupyterlab
  - make
  - pip
  - pip:
      - --constraint constraints.txt
      - --editable .[cuda13,triton,cutlass]
