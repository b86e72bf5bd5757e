"""The stress tool of docs/reliability.md. It builds on the modules of tests/e2e."""
