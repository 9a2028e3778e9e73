image:
  # Build docker/Dockerfile, and push it to where the cluster can pull it.
  repository: rbm
  # The chart's appVersion if empty.
  tag: ""
  pullSecrets: []

tokens:
  # A Secret of your own, with the keys `token` and `read-token`. If empty, the chart makes one with
  # random tokens and keeps them across upgrades.
  existingSecret: ""

volume:
  # Must be ReadWriteMany. If empty, the chart makes one, which outlives the release.
  existingClaim: ""
  storageClassName: ""
  size: 20Gi
  # Kubernetes applies no fsGroup to most ReadWriteMany volumes, so a container that runs as root
  # before the writer gives the volume's top folder to the servers' user. Where root may not run or
  # may not do that, turn this off and set `user` and `group` to those who own the volume.
  takeOwnership: true

# The numbers that the servers run as.
user: 10001
group: 10001

# The servers take their threads and their memory budget from these limits. `env` sets any other
# option, as in {RBM_MAX_QUEUE: 1024}.
writer:
  resources:
    requests: {cpu: "2", memory: 2Gi}
    limits: {cpu: "4", memory: 2Gi}
  env: {}

replicas:
  # Without autoscaling.
  count: 2
  resources:
    requests: {cpu: "1", memory: 1Gi}
    limits: {cpu: "2", memory: 1Gi}
  env: {}
  autoscaling:
    enabled: true
    min: 2
    max: 10
    cpuPercent: 70
