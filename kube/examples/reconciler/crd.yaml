apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workerpools.example.com
spec:
  group: example.com
  scope: Namespaced
  names: {kind: WorkerPool, plural: workerpools}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      additionalPrinterColumns:
        - {name: Reason, type: string, jsonPath: .status.reason}
        - {name: Error, type: string, jsonPath: .status.error}
      schema:
        openAPIV3Schema:
          type: object
          required: [spec]
          properties:
            spec:
              type: object
              required: [queueURL, jobsPerReplica, maxReplicas]
              properties:
                queueURL: {type: string}
                jobsPerReplica: {type: integer}
                maxReplicas: {type: integer}
            status:
              type: object
              properties:
                reason: {type: string}
                lastChange: {type: string}
                error: {type: string}
