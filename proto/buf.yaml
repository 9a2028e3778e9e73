version: v2
lint:
  use:
    - STANDARD
modules:
  - path: .
    # gRPC fixes the names of its health check.
    excludes: [health]
