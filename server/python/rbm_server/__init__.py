"""The programs `rbm-server` and `rbm`. The package rbm-client is their interface for Python."""
