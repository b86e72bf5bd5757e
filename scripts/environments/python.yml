# The Python that builds, type-checks and tests client/python. Its packages come from PyPI, as most
# users' do.
name: warpstring-python
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pip:
      - grpcio==1.85.1
      - numpy==2.4.6
      - protobuf==7.37.1
      - pyarrow==27.0.0

      - pandas==3.1.2
      - polars==2.2.0

      - grpcio-tools==1.85.1
      - hatchling==1.33.0
      - pytest==9.1.*
      - types-grpcio==1.85.*
      - types-protobuf==7.35.*
