# The schema is open: muster checks each job and names a bad field in its Failed condition.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: mpijobs.kubeflow.org
spec:
  group: kubeflow.org
  scope: Namespaced
  names: {kind: MPIJob, plural: mpijobs, singular: mpijob}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: &subresources
        status: {}
      additionalPrinterColumns: &columns
        - {name: State, type: string, jsonPath: ".status.conditions[-1:].type"}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema:
        openAPIV3Schema:
          description: An MPI job whose launcher reaches its workers through kubectl exec.
          type: object
          properties:
            spec:
              description: mpiReplicaSpecs maps each role to its replicas, restartPolicy and template.
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                runPolicy: &runPolicy
                  {type: object, default: {}, x-kubernetes-preserve-unknown-fields: true}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
    # Both versions are stored as v1. The defaults below mark a job that was written as v2beta1.
    - name: v2beta1
      served: true
      storage: false
      subresources: *subresources
      additionalPrinterColumns: *columns
      schema:
        openAPIV3Schema:
          description: An MPI job whose launcher reaches its workers through SSH.
          type: object
          properties:
            spec:
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                runPolicy: *runPolicy
                mpiImplementation: {type: string, default: OpenMPI}
                sshAuthMountPath: {type: string, default: /root/.ssh}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
