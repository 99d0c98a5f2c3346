# Training on four pods, as an indexed Job. NOT RUN: no test has a Kubernetes cluster.
#
#   ingot compile model.onnx --loss softmax-cross-entropy --optimizer adamw --devices 4 -o model.ingot
#   kubectl create secret generic train --from-literal=token="$(openssl rand -hex 16)"
#   kubectl apply -f kubernetes.yaml
#
# It needs an image with Ingot, and a ReadWriteMany claim `work` with the bundle and the data.

# Gives each pod a name: train-0.train is rank 0.
apiVersion: v1
kind: Service
metadata:
  name: train
spec:
  clusterIP: None
  publishNotReadyAddresses: true
  selector:
    job-name: train
---
apiVersion: batch/v1
kind: Job
metadata:
  name: train
spec:
  completionMode: Indexed
  completions: 4
  parallelism: 4
  backoffLimit: 40
  # A new pod takes a rank's place only when the old one is gone, or it would be a duplicate.
  podReplacementPolicy: Failed
  podFailurePolicy:
    rules:
      # Trying again does not mend bad input.
      - action: FailJob
        onExitCodes: {containerName: rank, operator: In, values: [2]}
  template:
    spec:
      subdomain: train
      restartPolicy: Never
      # On SIGTERM the job writes a checkpoint and stops. New pods then resume from it.
      terminationGracePeriodSeconds: 120
      containers:
        - name: rank
          image: registry.example/ingot
          workingDir: /work
          command: [ingot, train, model.ingot]
          args:
            - --data=train_*.tfrecords
            - --epochs=90
            - --checkpoint-dir=checkpoints
            - --save=weights.safetensors
            - --coordinator=train-0.train:29600
            - --connect-timeout=15m
            - --max-restarts=10
          env:
            - name: RANK
              valueFrom:
                fieldRef:
                  fieldPath: metadata.annotations['batch.kubernetes.io/job-completion-index']
            - name: WORLD_SIZE
              value: "4"
            # Pods share no home folder, so each would otherwise make a token of its own.
            - name: INGOT_JOB_TOKEN
              valueFrom:
                secretKeyRef: {name: train, key: token}
          resources:
            limits: {cpu: "8", memory: 16Gi}
          volumeMounts:
            - {name: work, mountPath: /work}
      volumes:
        - name: work
          persistentVolumeClaim: {claimName: work}
