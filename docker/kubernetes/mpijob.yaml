# An example for Kubeflow's MPI operator. Build the image from docker/mpi.Dockerfile, and put the rows
# on a ReadWriteMany claim named rbm-training. If the job is retried, it goes on from its checkpoint.
apiVersion: kubeflow.org/v2beta1
kind: MPIJob
metadata:
  name: rbm-digits
spec:
  slotsPerWorker: 1
  runPolicy:
    cleanPodPolicy: Running
    backoffLimit: 6
  mpiReplicaSpecs:
    Launcher:
      replicas: 1
      template:
        spec:
          containers:
            - name: launcher
              image: rbm-mpi:0.1.0
              command: [mpirun, --allow-run-as-root, --bind-to, none, -n, "4", rbm-train-mpi]
              args:
                - /work/train-images-idx3-ubyte.gz
                - --hidden=500
                - --batch-size=8000
                - --epochs=1000
                - --output=/work/digits.safetensors
    Worker:
      replicas: 4
      template:
        spec:
          containers:
            - name: worker
              image: rbm-mpi:0.1.0
              resources:
                limits: {cpu: "4", memory: 2Gi}
              volumeMounts:
                - {name: work, mountPath: /work}
          volumes:
            - name: work
              persistentVolumeClaim: {claimName: rbm-training}
