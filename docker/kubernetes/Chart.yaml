apiVersion: v2
name: rbm
description: A gRPC service that hosts Restricted Boltzmann Machines, as one writer and read-only replicas
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.23.0-0"
