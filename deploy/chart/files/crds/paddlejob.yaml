# The schema is open: muster checks each job and names a bad field in its Failed condition.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: paddlejobs.kubeflow.org
spec:
  group: kubeflow.org
  scope: Namespaced
  names: {kind: PaddleJob, plural: paddlejobs, singular: paddlejob}
  versions:
    - name: v1
      served: true
      storage: true
      subresources:
        status: {}
        scale:
          specReplicasPath: .spec.paddleReplicaSpecs.Worker.replicas
          statusReplicasPath: .status.replicaStatuses.Worker.active
          labelSelectorPath: .status.replicaStatuses.Worker.selector
      additionalPrinterColumns:
        - {name: State, type: string, jsonPath: ".status.conditions[-1:].type"}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: A distributed PaddlePaddle job.
          type: object
          properties:
            spec:
              description: paddleReplicaSpecs maps each role to its replicas, restartPolicy and template.
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                runPolicy: {type: object, default: {}, x-kubernetes-preserve-unknown-fields: true}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
