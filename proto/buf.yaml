version: v2
lint:
  use:
    - STANDARD
breaking:
  use:
    - FILE
modules:
  - path: .
    # gRPC fixes the names of its health check.
    excludes: [health]
