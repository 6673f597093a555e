# A cluster for the Dask operator, and a nightly training on it. Replace `image: bowdist` with the
# name under which you pushed the image, and the two s3:// addresses with your own. Then:
#
#     kubectl create secret generic bowdist-storage --from-env-file=storage.env    # AWS_* variables
#     kubectl apply --filename infra/kubernetes.yaml
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: bowdist
spec:
  scheduler:
    spec:
      securityContext: &not-root
        runAsNonRoot: true
      containers:
        - name: scheduler
          image: bowdist
          args: [dask, scheduler]
          ports:
            - { name: tcp-comm, containerPort: 8786, protocol: TCP }
            - { name: http-dashboard, containerPort: 8787, protocol: TCP }
          readinessProbe:
            httpGet: { port: http-dashboard, path: /health }
    service:
      type: ClusterIP
      selector:
        dask.org/cluster-name: bowdist
        dask.org/component: scheduler
      ports:
        - { name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP }
        - { name: http-dashboard, port: 8787, targetPort: http-dashboard, protocol: TCP }
  worker:
    replicas: 4
    spec:
      securityContext: *not-root
      containers:
        - name: worker
          image: bowdist
          args: [dask, worker, --name, $(DASK_WORKER_NAME), --nthreads, "1"]
          envFrom:
            - secretRef: { name: bowdist-storage }
          resources:
            requests: { cpu: "1", memory: 2Gi }
            limits: { memory: 2Gi }
---
apiVersion: batch/v1
kind: CronJob
metadata:
  name: bowdist-train
spec:
  schedule: "0 2 * * *"
  concurrencyPolicy: Forbid
  jobTemplate:
    spec:
      template:
        metadata:
          labels:
            dask.org/cluster-name: bowdist
        spec:
          restartPolicy: OnFailure
          securityContext:
            runAsNonRoot: true
          containers:
            - name: driver
              image: bowdist
              args:
                - bowdist
                - train
                - s3://bowdist/photos
                - --out=s3://bowdist/run
                - --prune
                - --scheduler=tcp://bowdist-scheduler:8786
              envFrom:
                - secretRef: { name: bowdist-storage }
              resources:
                requests: { cpu: "2", memory: 4Gi }
---
# Whoever reaches Dask can run code with the storage's keys. Only the cluster's own pods and the
# operator may.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: bowdist
spec:
  podSelector:
    matchLabels:
      dask.org/cluster-name: bowdist
  ingress:
    - from:
        - podSelector:
            matchLabels:
              dask.org/cluster-name: bowdist
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: dask-operator
