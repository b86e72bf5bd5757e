# What scripts/test-image needs beyond deploy.yml.
name: warpstring-image
channels:
  - conda-forge
dependencies:
  - cuda-cuobjdump=13.0
