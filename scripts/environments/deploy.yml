# The Python and the tools of scripts/test-deploy and scripts/test-image.
name: warpstring-deploy
channels:
  - conda-forge
dependencies:
  - python=3.11
  - grpcio=1.83
  - protobuf=7.35
  - pytest=9.1
  - python-xxhash=3.7
  - pyyaml=6.0

  - docker-compose=5.5
  - etcd=3.4
  - kubernetes-helm=4.2
  - kubernetes-server=1.34

  - pip
  - pip:
      - grafana-foundation-sdk==1769699379!11.6.0
