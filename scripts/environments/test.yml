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
  # Further oracles. The tests that need one are skipped where it is missing.
  - mmh3=5.2
  - rapidfuzz=3.14
  - sourmash-minimal=4.9
  # What bench/ times beside `warpstring dedup`.
  - pip
  - pip:
      - datasketch==2.0.0
      - rensa==0.5.0
