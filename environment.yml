# conda env create -f environment.yml
# The dependencies are listed in pyproject.toml and locked in constraints.txt. Only gensim comes
# from conda-forge, which has a build of it for this Python, so that no compiler is needed.
name: spanlab
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.14
  - gensim=4.4.0
  - pip
  - pip:
      - --constraint constraints.txt
      - --editable .[dev,lab]
