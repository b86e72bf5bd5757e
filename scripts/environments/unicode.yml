# The Python whose Unicode version scripts/unicode_tables.py needs.
name: warpstring-unicode
channels:
  - conda-forge
dependencies:
  - python=3.14
