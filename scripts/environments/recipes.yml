# What scripts/test-recipes runs the pages of docs/ with.
name: warpstring-recipes
channels:
  - conda-forge
dependencies:
  - python=3.11
  - pip
  - pytest=9.1
  - grpcio=1.78 # The version that this Arrow is built with.
  - protobuf=6.33
  - pyarrow=24.0
  - grpcurl=1.9
  - pyspark=4.1
  - sourmash-minimal=4.9
