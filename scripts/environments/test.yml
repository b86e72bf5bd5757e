# The Python that runs tests/e2e.
name: warpstring-test
channels:
  - conda-forge
dependencies:
  - python=3.11
  - grpcio=1.83
  - protobuf=7.35
  - pytest=9.1
  - python-xxhash=3.7
