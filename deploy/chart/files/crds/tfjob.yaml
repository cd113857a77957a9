# The schema is open: muster checks each job and names a bad field in its Failed condition.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: tfjobs.kubeflow.org
spec:
  group: kubeflow.org
  scope: Namespaced
  names: {kind: TFJob, plural: tfjobs, singular: tfjob}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: &subresources
        status: {}
      additionalPrinterColumns: &columns
        - {name: State, type: string, jsonPath: ".status.conditions[-1:].type"}
        - {name: Age, type: date, jsonPath: .metadata.creationTimestamp}
      schema: &schema
        openAPIV3Schema:
          description: A distributed TensorFlow job.
          type: object
          properties:
            spec:
              description: tfReplicaSpecs maps each role to its replicas, restartPolicy and template.
              type: object
              x-kubernetes-preserve-unknown-fields: true
              properties:
                runPolicy: {type: object, default: {}, x-kubernetes-preserve-unknown-fields: true}
            status: {type: object, x-kubernetes-preserve-unknown-fields: true}
    # Old versions share v1's schema, so run-policy fields directly under spec are kept.
    - name: v1beta2
      served: true
      storage: false
      deprecated: true
      deprecationWarning: kubeflow.org/v1beta2 TFJob is deprecated; use kubeflow.org/v1
      subresources: *subresources
      additionalPrinterColumns: *columns
      schema: *schema
    - name: v1beta1
      served: true
      storage: false
      deprecated: true
      deprecationWarning: kubeflow.org/v1beta1 TFJob is deprecated; use kubeflow.org/v1
      subresources: *subresources
      additionalPrinterColumns: *columns
      schema: *schema
    - name: v1alpha2
      served: true
      storage: false
      deprecated: true
      deprecationWarning: kubeflow.org/v1alpha2 TFJob is deprecated; use kubeflow.org/v1
      subresources: *subresources
      additionalPrinterColumns: *columns
      schema: *schema
