apiVersion: v2
name: warpstring
description: String processing over gRPC, on a GPU or the CPU
type: application
version: 0.1.0
appVersion: 0.1.0
kubeVersion: ">=1.27.0-0"
