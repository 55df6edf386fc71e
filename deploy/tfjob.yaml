# Untested: this has never been applied. It is for Kubeflow's training operator, which sets TF_CONFIG.
#
#   dtf-compile train.mlir --ps_hosts=p:1 --worker_hosts=w:1,w:2 --job_name=worker \
#     --replica-setter=round-robin --sync-replicas -o train.dtfb      # onto the volume, with the data
#   dtf-run --make-certificates=tls && kubectl create secret generic dtf-tls --from-file=tls
apiVersion: kubeflow.org/v1
kind: TFJob
metadata:
  name: dtf-train
spec:
  tfReplicaSpecs:
    PS:
      replicas: 1
      restartPolicy: OnFailure
      template: &pod
        spec:
          securityContext:
            fsGroup: 65534
          containers:
            # The operator looks for this name, and gives each task port 2222.
            - name: tensorflow
              image: dtf
              args:
                - /work/train.dtfb
                - --feed=/work/train.npz
                - --batch-size=32
                - --stop-at-step=100000
                - --logdir=/work/log
                - --listen=0.0.0.0:2222
                - --tls=/tls
                - --peer-timeout=600
              volumeMounts:
                - {name: work, mountPath: /work}
                - {name: tls, mountPath: /tls, readOnly: true}
          volumes:
            - name: work
              persistentVolumeClaim: {claimName: dtf-work}
            - name: tls
              secret: {secretName: dtf-tls}
    Worker:
      replicas: 2
      restartPolicy: OnFailure
      template: *pod
