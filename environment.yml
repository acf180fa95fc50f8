# conda env create -f environment.yml
# The dependencies are listed in pyproject.toml and locked in constraints.txt. Only torch comes
# from conda-forge, which picks its CPU or CUDA build to suit the machine.
name: spanlab
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.11
  - pytorch=2.13.0
  - pip
  - pip:
      - --constraint constraints.txt
      - --editable .[dev,lab]
