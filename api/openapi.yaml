openapi: 3.1.0
info:
  title: muster
  version: v1
  license: {name: Apache-2.0, identifier: Apache-2.0}
  description: |
    Jobs, queues, nodes and GPUs as muster sees them. A field that is not required is left out when
    it has no value, and is never null. Later versions may add fields and enum values.

    On loopback, reading needs no login. Elsewhere it needs a Kubernetes bearer token, unless the
    daemon runs with --anonymous-read. Logs, what-if and every change always need a token whose own
    RBAC allows them.
security: [{}, {bearer: []}, {musterToken: []}]
tags:
  - name: hub
    description: Served only by `muster fleet`, which has only /session and /openapi.json besides

paths:
  /api/v1/openapi.json:
    get:
      operationId: getOpenAPI
      summary: This document
      responses:
        "200": {description: The document, content: {application/json: {schema: {type: object}}}}
        default: &error {$ref: "#/components/responses/Error"}

  /api/v1/session:
    get:
      operationId: getSession
      summary: Who the caller is
      description: A token that is sent is always checked, so a wrong one gives 401.
      responses:
        "200":
          description: The caller
          content: {application/json: {schema: {$ref: "#/components/schemas/Session"}}}
        default: *error

  /api/v1/namespaces:
    get:
      operationId: listNamespaces
      summary: The namespaces whose jobs the caller may list
      description: Any valid token may ask. Only namespaces that have jobs are sure to be found.
      responses:
        "200":
          description: Their names
          content: {application/json: {schema: {$ref: "#/components/schemas/NamespaceList"}}}
        default: *error

  /api/v1/overview:
    get:
      operationId: getOverview
      summary: The cluster's totals and muster's health
      responses:
        "200":
          description: The totals
          content: {application/json: {schema: {$ref: "#/components/schemas/Overview"}}}
        default: *error

  /api/v1/history:
    get:
      operationId: getHistory
      summary: GPU use over time, since the daemon started
      parameters:
        - name: range
          in: query
          description: How far back, at most 24h. Points are 5 s apart up to 1h, and 1 min beyond.
          schema: {type: string, default: 1h}
      responses:
        "200":
          description: The points, oldest first. The last one is the present.
          content: {application/json: {schema: {$ref: "#/components/schemas/History"}}}
        default: *error

  /api/v1/queues:
    get:
      operationId: listQueues
      summary: The queue tree, depth first with siblings by name
      parameters:
        - {name: under, in: query, description: Only this queue and those below, schema: {type: string}}
        - &search {$ref: "#/components/parameters/search"}
        - &limit {$ref: "#/components/parameters/limit"}
        - &offset {$ref: "#/components/parameters/offset"}
      responses:
        "200":
          description: One page
          content: {application/json: {schema: {$ref: "#/components/schemas/QueueList"}}}
        default: *error

  /api/v1/queues/{path}:
    get:
      operationId: getQueue
      summary: One queue
      parameters: [{name: path, in: path, required: true, schema: {type: string}}]
      responses:
        "200":
          description: The queue
          content: {application/json: {schema: {$ref: "#/components/schemas/Queue"}}}
        default: *error

  /api/v1/usage:
    get:
      operationId: getUsage
      summary: Who used how much GPU time, over whole days in UTC
      parameters:
        - {name: by, in: query, schema: {enum: [queue, user, namespace, product], default: queue}}
        - name: since
          in: query
          description: A date, an RFC 3339 time or an age such as 7d. The default gives 30 days.
          schema: {type: string}
        - name: until
          in: query
          description: Likewise. A date includes that day. The default is now.
          schema: {type: string}
        - {name: queue, in: query, description: Only this queue and those below, schema: {type: string}}
        - name: namespace
          in: query
          description: Only this namespace, with no guarantees or budgets. Rights there are enough.
          schema: {type: string}
        - name: daily
          in: query
          description: So many of the largest items, and the total, also get their use on each day.
          schema: {type: integer, minimum: 0, maximum: 100, default: 0}
        - {name: format, in: query, schema: {enum: [json, csv], default: json}}
      responses:
        "200":
          description: The items, largest first
          content:
            application/json: {schema: {$ref: "#/components/schemas/Usage"}}
            text/csv: {schema: {type: string}}
        default: *error

  /api/v1/jobs:
    get:
      operationId: listJobs
      summary: Jobs of every kind, finished ones included for as long as the cluster keeps them
      parameters:
        - {name: namespace, in: query, schema: {type: string}}
        - {name: queue, in: query, description: This queue and those below, schema: {type: string}}
        - {name: kind, in: query, description: In any letter case, schema: {type: string}}
        - name: state
          in: query
          description: States, joined by commas
          schema: {type: string, examples: ["Waiting,Running"]}
        - {name: reason, in: query, description: A waiting job's reason code, schema: {type: string}}
        - {name: node, in: query, description: Jobs with room on this node, schema: {type: string}}
        - name: search
          in: query
          description: >-
            Words that must each occur, in any letter case, in the name, namespace, kind, queue,
            user or applicationId
          schema: {type: string}
        - name: sort
          in: query
          description: >-
            A leading "-" reverses the order. `state` lists jobs that launch or run (newest first),
            then those that wait (by priority, then age), then the rest (newest first).
          schema:
            type: string
            default: state
            pattern: "^-?(state|created|name|namespace|queue|gpus|priority)$"
        - *limit
        - *offset
      responses:
        "200":
          description: One page
          content: {application/json: {schema: {$ref: "#/components/schemas/JobList"}}}
        default: *error

  /api/v1/jobs/{namespace}/{kind}/{name}:
    parameters: &job
      - &namespace {name: namespace, in: path, required: true, schema: {type: string}}
      - name: kind
        in: path
        required: true
        description: The kind or its plural, in any letter case
        schema: {type: string}
      - &name {name: name, in: path, required: true, schema: {type: string}}
    get:
      operationId: getJob
      summary: One job, with why it waits, its place in line, its estimated start and its timeline
      responses:
        "200":
          description: The job
          content: {application/json: {schema: {$ref: "#/components/schemas/JobDetail"}}}
        default: *error
    delete:
      operationId: deleteJob
      summary: Delete the job and its pods. The caller needs `delete` on it.
      security: &login [{bearer: []}, {musterToken: []}]
      parameters:
        - &uid
          name: uid
          in: query
          description: Answer 409 if the job of that name has another UID
          schema: {type: string}
      responses: &done
        "200":
          description: The API server has accepted the change
          content: {application/json: {schema: {$ref: "#/components/schemas/Done"}}}
        default: *error

  /api/v1/jobs/{namespace}/{kind}/{name}/members:
    parameters: *job
    get:
      operationId: listMembers
      summary: The job's members and their pods. A job that has neither room nor pods lists none.
      parameters:
        - {name: role, in: query, schema: {type: string}}
        - {name: node, in: query, schema: {type: string}}
        - {name: sort, in: query, schema: {enum: [role, node], default: role}}
        - *limit
        - *offset
      responses:
        "200":
          description: One page
          content: {application/json: {schema: {$ref: "#/components/schemas/MemberList"}}}
        default: *error

  /api/v1/jobs/{namespace}/{kind}/{name}/suspend:
    parameters: *job
    post:
      operationId: suspendJob
      summary: Stop the job's pods and take it out of line. The caller needs `patch` on it.
      security: *login
      parameters: [*uid]
      responses: *done

  /api/v1/jobs/{namespace}/{kind}/{name}/resume:
    parameters: *job
    post:
      operationId: resumeJob
      summary: Put a suspended job back in line. The caller needs `patch` on it.
      security: *login
      parameters: [*uid]
      responses: *done

  /api/v1/pods/{namespace}/{name}:
    get:
      operationId: getPod
      summary: The containers whose logs can be read. The caller needs `get` on pods/log.
      security: *login
      parameters: [*namespace, *name]
      responses:
        "200":
          description: Their names
          content: {application/json: {schema: {$ref: "#/components/schemas/Pod"}}}
        default: *error

  /api/v1/pods/{namespace}/{name}/log:
    get:
      operationId: getPodLog
      summary: A pod's log. The caller needs `get` on pods/log.
      security: *login
      parameters:
        - *namespace
        - *name
        - name: container
          in: query
          description: Else the pod's default container, or its first
          schema: {type: string}
        - {name: follow, in: query, schema: {type: boolean}}
        - {name: previous, in: query, schema: {type: boolean}}
        - {name: timestamps, in: query, schema: {type: boolean}}
        - {name: tailLines, in: query, schema: {type: integer, minimum: 0}}
        - {name: sinceSeconds, in: query, schema: {type: integer, minimum: 1}}
        - name: sinceTime
          in: query
          description: From the start of this second on
          schema: {type: string, format: date-time}
        - {name: limitBytes, in: query, schema: {type: integer, minimum: 1}}
      responses:
        "200":
          description: The bytes as the container wrote them, streamed
          content: {text/plain: {schema: {type: string}}}
        default: *error

  /api/v1/what-if:
    post:
      operationId: whatIf
      summary: Whether a job would start now. Nothing changes. The caller needs `create` on its kind.
      security: *login
      parameters:
        - name: namespace
          in: query
          description: For a manifest that names none
          schema: {type: string, default: default}
      requestBody:
        required: true
        description: >-
          A manifest as YAML or JSON. Of several documents, exactly one must be a job, or a PodGroup
          of Kubernetes whose pods the others make.
        content:
          application/yaml: {schema: {type: string}}
          application/json: {schema: {type: object}}
      responses:
        "200":
          description: >-
            The outlook. A manifest that the API server would refuse from the caller, or that muster
            would leave alone, gives 422.
          content: {application/json: {schema: {$ref: "#/components/schemas/WhatIf"}}}
        default: *error

  /api/v1/nodes:
    get:
      operationId: listNodes
      summary: Nodes, with their GPUs and who has them
      parameters:
        - {name: search, in: query, description: In the name or the GPU product, schema: {type: string}}
        - name: queue
          in: query
          description: Nodes on which this queue, or one below it, has room
          schema: {type: string}
        - {name: product, in: query, schema: {type: string}}
        - name: gpus
          in: query
          description: Nodes that have any GPUs, free ones, used ones, or none
          schema: {enum: [any, free, used, none]}
        - {name: state, in: query, schema: {$ref: "#/components/schemas/NodeState"}}
        - name: trouble
          in: query
          description: Quarantined, Suspect, or both joined by a comma
          schema: {type: string}
        - {name: window, in: query, description: The nodes of this window, schema: {type: string}}
        - name: sort
          in: query
          schema: {type: string, default: name, pattern: "^-?(name|freeGpus|usedGpus)$"}
        - *limit
        - *offset
      responses:
        "200":
          description: One page
          content: {application/json: {schema: {$ref: "#/components/schemas/NodeList"}}}
        default: *error

  /api/v1/nodes/{name}:
    get:
      operationId: getNode
      summary: One node, with its labels, taints and pods
      parameters: [*name]
      responses:
        "200":
          description: The node
          content: {application/json: {schema: {$ref: "#/components/schemas/NodeDetail"}}}
        default: *error

  /api/v1/windows:
    get:
      operationId: listWindows
      summary: The windows that are open or still to come, the soonest first
      responses:
        "200":
          description: All of them
          content: {application/json: {schema: {$ref: "#/components/schemas/WindowList"}}}
        default: *error

  /api/v1/scale-ups:
    get:
      operationId: listScaleUps
      summary: Waiting jobs that ask a node autoscaler for room, then those that have given up
      parameters: [*limit, *offset]
      responses:
        "200":
          description: One page
          content: {application/json: {schema: {$ref: "#/components/schemas/ScaleUpList"}}}
        default: *error

  /api/v1/interruptions:
    get:
      operationId: listInterruptions
      summary: The last 1,000 interruptions and preemptions since the daemon started, newest first
      parameters: [*limit, *offset]
      responses:
        "200":
          description: One page
          content: {application/json: {schema: {$ref: "#/components/schemas/InterruptionList"}}}
        default: *error

  /api/v1/queue-file:
    get:
      operationId: getQueueFile
      summary: The queue file
      responses:
        "200":
          description: The file
          content: {application/json: {schema: {$ref: "#/components/schemas/QueueFile"}}}
        default: *error
    put:
      operationId: applyQueueFile
      summary: Store a new queue file. The caller needs `update` on its ConfigMap, or `create`.
      security: *login
      requestBody:
        required: true
        content:
          application/json:
            schema:
              type: object
              required: [text, version]
              properties:
                text: {type: string}
                version: {type: string, description: The version that was edited}
      responses:
        "200":
          description: >-
            Stored, and in force within moments. 409 means that somebody else has changed the file
            since `version`, 422 that it is not valid, and 405 that the daemon reads a local file.
            After 504 or no answer it may have been stored, and sending it again is safe.
          content:
            application/json:
              schema:
                type: object
                required: [version, warnings]
                properties:
                  version: {type: string}
                  warnings: &remarks {type: array, items: {$ref: "#/components/schemas/Remark"}}
        default: *error

  /api/v1/queue-file/validate:
    post:
      operationId: validateQueueFile
      summary: Check a queue file. It counts as reading.
      requestBody: &queueFile
        required: true
        content:
          application/json:
            schema: {type: object, required: [text], properties: {text: {type: string}}}
      responses:
        "200":
          description: The verdict, also for a file that is not valid
          content: {application/json: {schema: {$ref: "#/components/schemas/Validation"}}}
        default: *error

  /api/v1/queue-file/preview:
    post:
      operationId: previewQueueFile
      summary: What a queue file would do to the present jobs. It counts as reading.
      requestBody: *queueFile
      responses:
        "200":
          description: The effects. A file that is not valid gives 422.
          content: {application/json: {schema: {$ref: "#/components/schemas/Preview"}}}
        default: *error

  /api/v1/fleet/members:
    get:
      operationId: listFleetMembers
      tags: &hub [hub]
      summary: A fleet's member clusters, by name
      responses:
        "200":
          description: All of them
          content: {application/json: {schema: {$ref: "#/components/schemas/FleetMemberList"}}}
        default: *error

  /api/v1/fleet/jobs:
    get:
      operationId: listFleetJobs
      tags: *hub
      summary: The hub's jobs by state; those that wait in their order, and others newest first
      parameters:
        - {name: namespace, in: query, schema: {type: string}}
        - {name: cluster, in: query, description: Jobs on this member, schema: {type: string}}
        - {name: state, in: query, description: "States, joined by commas", schema: {type: string}}
        - *search
        - *limit
        - *offset
      responses:
        "200":
          description: One page
          content: {application/json: {schema: {$ref: "#/components/schemas/FleetJobList"}}}
        default: *error

  /api/v1/fleet/jobs/{namespace}/{kind}/{name}/pods:
    parameters: *job
    get:
      operationId: listFleetPods
      tags: *hub
      summary: The job's pods on its member. The caller needs `list` on pods, on the hub.
      security: *login
      responses:
        "200":
          description: All of them, each with its name, times, labels, node and status
          content:
            application/json:
              schema:
                type: object
                required: [items, total]
                properties:
                  cluster: {type: string}
                  total: {type: integer}
                  items: {type: array, items: {type: object, additionalProperties: true}}
        default: *error

  /api/v1/fleet/jobs/{namespace}/{kind}/{name}/pods/{pod}/log:
    parameters: *job
    get:
      operationId: getFleetPodLog
      tags: *hub
      summary: The log of one of those pods. The caller needs `get` on pods/log, on the hub.
      description: It takes the query parameters of getPodLog.
      security: *login
      parameters: [{name: pod, in: path, required: true, schema: {type: string}}]
      responses:
        "200":
          description: The bytes as the container wrote them, streamed
          content: {text/plain: {schema: {type: string}}}
        default: *error

components:
  securitySchemes:
    bearer: {type: http, scheme: bearer}
    musterToken:
      type: apiKey
      in: header
      name: X-Muster-Token
      description: The bare token. The API server's service proxy strips Authorization.

  parameters:
    search: {name: search, in: query, description: In any letter case, schema: {type: string}}
    limit: {name: limit, in: query, schema: {type: integer, minimum: 0, maximum: 1000, default: 100}}
    offset: {name: offset, in: query, schema: {type: integer, minimum: 0, default: 0}}

  responses:
    Error:
      description: >-
        400 for a bad request, 401 without a valid token, 403 if RBAC or the Host or Origin header
        forbids it, 404, 405, 409, 413, 422, 429 past a limit, 502 if the API server fails, and 503
        while the daemon loads or stands by
      content:
        application/json:
          schema:
            type: object
            required: [status_code, message]
            properties:
              status_code: {type: integer}
              message: {type: string}
              description: {type: string, description: The same text. YuniKorn's clients read it.}

  schemas:
    Resources:
      type: object
      description: >-
        By resource name: cores for cpu, bytes for memory, physical GPUs for muster/gpu and
        muster/gpu.<product>, else units. In a limit, a missing name means no limit.
      additionalProperties: {type: number}

    Session:
      type: object
      required: [version, anonymousRead]
      properties:
        version: &text {type: string}
        anonymousRead: &flag {type: boolean}
        hub: {type: boolean, description: True from a fleet's hub}
        user: *text
        groups: &texts {type: array, items: {type: string}}

    Done:
      type: object
      required: [message]
      properties: {message: *text}

    Remark:
      type: object
      required: [message]
      properties:
        message: *text
        line: &count {type: integer, minimum: 0}

    GpuTotals:
      type: object
      description: In physical GPUs, so a slice counts as its share of one
      required: [total, used, free, stranded, reservedIdle, unavailable, uncharged]
      properties:
        product: *text
        total: &number {type: number}
        used: {type: number, description: Taken by pods or held for admitted jobs}
        free: {type: number, description: On nodes that take pods}
        stranded: {type: number, description: Free on nodes that lack the CPU or memory to use them}
        reservedIdle: {type: number, description: Free and kept for a waiting job}
        unavailable: {type: number, description: "Unused on nodes that are cordoned, under maintenance, leaving or not ready"}
        uncharged: {type: number, description: Used and charged to no queue}

    JobCounts:
      type: object
      required: [Waiting, Launching, Running, Suspended, Succeeded, Failed]
      properties:
        {Waiting: *count, Launching: *count, Running: *count, Suspended: *count,
         Succeeded: *count, Failed: *count}

    Overview:
      type: object
      required:
        [version, server, now, startedAt, nodes, jobs, waitingReasons, gpus, waitingGpus, products,
         capacity, used, health]
      properties:
        version: *text
        server: {type: string, description: The API server's address}
        now: &time {type: string, format: date-time}
        startedAt: *time
        nodes:
          type: object
          required: [total, ready, withGpus]
          properties: {total: *count, ready: *count, withGpus: *count}
        jobs: {$ref: "#/components/schemas/JobCounts"}
        waitingReasons: {type: object, additionalProperties: *count}
        gpus: {$ref: "#/components/schemas/GpuTotals"}
        waitingGpus: *number
        products: {type: array, items: {$ref: "#/components/schemas/GpuTotals"}}
        capacity: &resources {$ref: "#/components/schemas/Resources"}
        used: *resources
        autoscaler: {$ref: "#/components/schemas/Autoscaler"}
        health:
          type: array
          items:
            type: object
            required: [name, ok, message]
            properties: {name: *text, ok: *flag, message: *text}

    Autoscaler:
      type: object
      description: How jobs ask for new nodes. Absent under --observe.
      required: [mode, way, foundClusterAutoscaler, foundKarpenter, requestsIgnored]
      properties:
        mode:
          description: The flag --autoscaler
          enum: [auto, "off", provisioning-request, placeholders]
        way:
          description: How the next job would ask
          enum: ["off", provisioning-request, placeholders]
        provisioningClass: {type: string, description: Only if the way is provisioning-request}
        foundClusterAutoscaler: *flag
        foundKarpenter: *flag
        requestsIgnored:
          type: boolean
          description: A ProvisioningRequest was not accepted, so placeholders are used for now

    History:
      type: object
      required: [stepSeconds, points]
      properties:
        stepSeconds: *count
        points:
          type: array
          items:
            type: object
            required: [time, total, used, waiting, runningJobs, waitingJobs, queues]
            properties:
              time: *time
              total: *number
              used: *number
              waiting: {type: number, description: GPUs that waiting jobs ask for}
              runningJobs: *count
              waitingJobs: *count
              queues:
                type: object
                description: GPUs of the 8 leaves that used the most
                additionalProperties: *number

    Queue:
      type: object
      required:
        [path, name, depth, leaf, origin, held, weight, used, reserved, waiting, guaranteed, max,
         caps, overMax, runningJobs, waitingJobs, properties]
      properties:
        path: *text
        name: *text
        parent: *text
        depth: *count
        leaf: *flag
        origin: {enum: [configured, created, draining]}
        held: *flag
        weight: *number
        used: *resources
        reserved: *resources
        waiting: *resources
        guaranteed: *resources
        max: *resources
        caps:
          type: array
          description: For each resource, the maximum further up that leaves less than `max` does
          items:
            type: object
            required: [queue, resource, used, max]
            properties:
              queue: *text
              resource: {type: string, description: "As in Resources, or `jobs` for running jobs"}
              used: {type: number, description: By all that is under that queue}
              max: *number
        overMax: *flag
        maxJobs: *count
        runningJobs: *count
        waitingJobs: *count
        recentGpus: {type: number, description: The fading average of fair share, unless that is off}
        standing: {$ref: "#/components/schemas/Standing"}
        budget: {$ref: "#/components/schemas/Budget"}
        properties: &labels {type: object, additionalProperties: {type: string}}

    Standing:
      type: object
      description: The turn of a queue among its siblings that wait, or of a user in a leaf
      required: [name, place, of, recentGpus, belowGuarantee]
      properties: {name: *text, place: *count, of: *count, recentGpus: *number, belowGuarantee: *flag}

    Budget:
      type: object
      required: [queue, period, gpuHours, spentGpuHours, renewsAt]
      properties:
        queue: *text
        period: {enum: [month, week, day]}
        gpuHours: *number
        spentGpuHours: {type: number, description: In the present period}
        renewsAt: {type: string, format: date-time}

    Usage:
      type: object
      required: [by, since, until, gpuSeconds, lostGpuSeconds, items, budgets, warnings]
      properties:
        by: *text
        since: {type: string, format: date-time, description: The start of the first day}
        until: {type: string, format: date-time, description: The end of the last}
        gpuSeconds: *number
        lostGpuSeconds: &lost {type: number, description: The part of it that evictions wasted}
        daily: &daily {type: array, description: GPU-seconds on each day, items: {type: number}}
        items:
          type: array
          items:
            type: object
            required: [name, gpuSeconds, lostGpuSeconds]
            properties:
              name: *text
              gpuSeconds: *number
              lostGpuSeconds: *lost
              daily: *daily
              guaranteedGpuSeconds: {type: number, description: A leaf's present guarantee over that time}
        budgets: {type: array, items: {$ref: "#/components/schemas/Budget"}}
        warnings: {type: array, description: Stored data that is left out, items: {type: string}}

    QueueList:
      type: object
      required: [total, offset, items, capacity]
      properties:
        total: &total {type: integer, description: How many match on all pages}
        offset: *count
        items: {type: array, items: {$ref: "#/components/schemas/Queue"}}
        capacity: *resources

    JobState: {enum: [Waiting, Launching, Running, Suspended, Succeeded, Failed]}

    JobRef:
      type: object
      required: [uid, kind, namespace, name]
      properties: {uid: *text, kind: *text, namespace: *text, name: *text, queue: *text}

    Job:
      type: object
      allOf: [&jobRef {$ref: "#/components/schemas/JobRef"}]
      required: [state, priority, createdAt, attempt, members, gpus, request]
      properties:
        state: {$ref: "#/components/schemas/JobState"}
        reason:
          type: string
          description: >-
            For a waiting job a code such as QueueFull, Provisioning, Window, Dependency or
            NotBefore; for a finished one its own reason; for an admitted one that of its `problem`,
            such as ImagePullBackOff
        problem: {type: string, description: Which pod of an admitted job is stuck and why}
        failure: {$ref: "#/components/schemas/MemberFailure"}
        applicationId: *text
        user: *text
        priority: {type: integer}
        createdAt: *time
        queuedAt: *time
        admittedAt: *time
        finishedAt: *time
        attempt: *count
        members:
          type: object
          description: The gang's progress
          required: [total, required, seated, arrived, bound]
          properties:
            total: *count
            required: {type: integer, description: The gang's minimum}
            seated: {type: integer, description: With room}
            arrived: {type: integer, description: At the barrier or past it}
            bound: *count
        gpus: {type: number, description: "Physical GPUs held if admitted, else asked for"}
        request: *resources
        place: {type: integer, description: In its queue's line from 1}
        scaleUp: {$ref: "#/components/schemas/ScaleUp"}

    MemberFailure:
      type: object
      description: The member that failed first, of a job that has failed because of its members
      required: [pod, role, message]
      properties:
        pod: {type: string, description: It may have been deleted since}
        role: *text
        index: *count
        node: *text
        container: *text
        exitCode: {type: integer}
        reason: {type: string, description: "Kubernetes' own, such as OOMKilled"}
        message: *text
        time: *time
        restarted: {type: boolean, description: The container's previous log may be the one to read}

    NamespaceList:
      type: object
      required: [all, complete, items]
      properties:
        all: {type: boolean, description: "The caller may see every job, and `items` is empty"}
        complete: {type: boolean, description: False if more than 200 namespaces have jobs}
        items: *texts

    ScaleUp:
      type: object
      description: >-
        A waiting job's request for new nodes. One that has Failed has only `failure` and
        `pausedUntil`.
      required: [state]
      properties:
        state:
          description: Fits has its room, and starts once the request is withdrawn
          enum: [Asking, Fits, Failed]
        name: {type: string, description: The label muster/scale-up of the objects that ask}
        since: *time
        members: {type: integer, description: How many it needs room for}
        gpus: {type: number, description: The physical GPUs that it holds quota for}
        answer: {type: string, description: "What the autoscaler has last said, or that it has not"}
        newNodes: {type: integer, description: That have come and are held for it}
        deadline:
          type: string
          format: date-time
          description: When it gives up. Absent while the cloud has it in a queue.
        failure: {type: string, description: Why the job's last request was given up}
        pausedUntil: {type: string, format: date-time, description: It does not ask again before}

    JobList:
      type: object
      required: [total, offset, items, counts]
      properties:
        total: *total
        offset: *count
        items: {type: array, items: {$ref: "#/components/schemas/Job"}}
        counts:
          description: Of the jobs that pass every filter but `state`
          $ref: "#/components/schemas/JobCounts"

    JobDetail:
      type: object
      allOf: [{$ref: "#/components/schemas/Job"}]
      required: [used, roles, timeline, actions]
      properties:
        message: {type: string, description: Why it waits or how it ended}
        inLine: {type: integer, description: How many wait in its queue}
        estimatedStart:
          {type: string, format: date-time, description: Only if declared run times allow one}
        expectedRuntimeSeconds: *number
        runtimeLimitSeconds:
          type: number
          description: The run-time limit that it got at its latest admission, or else asks for
        outOfTimeAt:
          type: string
          format: date-time
          description: When that limit ends it, while it is admitted
        noticeSeconds: {type: number, description: The warning that it asks for before it is stopped}
        eviction:
          type: object
          description: It has been decided, and comes at `time` or once the job reports a checkpoint
          required: [time]
          properties: {time: *time, message: *text}
        startAfter: *time
        dependencies:
          type: array
          description: The jobs of its muster/after
          items:
            type: object
            required: [kind, name, met]
            properties:
              kind: {type: string, description: In lower case}
              name: *text
              met: *flag
              state: {$ref: "#/components/schemas/JobState"}
        reserving: {type: boolean, description: Room is being kept for it}
        inTheWay:
          type: object
          description: The jobs that have, or have reserved, the quota or room for which it waits
          required: [total, hidden, items]
          properties:
            total: *count
            hidden:
              type: integer
              description: How many are in other namespaces, if the caller may not read them all
            items:
              type: array
              description: The 5 with the most GPUs, of those that are not hidden
              items:
                type: object
                allOf: [*jobRef]
                required: [state, gpus]
                properties: {state: {$ref: "#/components/schemas/JobState"}, user: *text, gpus: *number}
        queueStandings:
          type: array
          description: Of each queue from its leaf up that has siblings waiting
          items: {$ref: "#/components/schemas/Standing"}
        userStanding: {$ref: "#/components/schemas/Standing"}
        used: *resources
        roles:
          type: array
          items:
            type: object
            required: [name, count, required, request]
            properties: {name: *text, count: *count, required: *count, request: *resources}
        timeline:
          type: array
          description: Oldest first. It has the first step and the latest 63.
          items:
            type: object
            required: [time, event]
            properties:
              time: *time
              event:
                enum:
                  [Created, Waiting, Admitted, Running, Suspended, Preempted, Shrunk, Replanned, LaunchFailed,
                   MemberLost, Requeued, Restarted, ScaleUpRequested, ScaleUpProgress, ScaleUpFailed,
                   Starting, MemberFailed, Interrupted, Succeeded, Failed]
              reason: *text
              message: *text
        actions: {type: array, items: {enum: [suspend, resume, delete]}}

    Member:
      type: object
      required: [role, state, gpus]
      properties:
        role: *text
        index: {type: integer, description: Absent if another controller's pod has ended or is spare}
        state:
          description: >-
            Planned has room and no pod yet; Arrived waits at the barrier; Stopped was interrupted, or
            stopped as its job ended
          enum: [Waiting, Planned, Pending, Arrived, Bound, Running, Stopping, Stopped, Succeeded, Failed]
        failedFirst: {type: boolean, description: It is the job's `failure` and leads the list}
        exitCode: {type: integer, description: Of one that has failed}
        restarts: {type: integer, description: Of its containers}
        devices:
          type: array
          description: Those of its ResourceClaims
          items:
            type: object
            required: [driver, pool, name, allocated]
            properties:
              driver: *text
              pool: *text
              name: *text
              allocated: {type: boolean, description: False while it is only planned}
        pod: *text
        node: *text
        gpus: *number
        message: {type: string, description: "Why the pod is not scheduled, is not ready, or has failed"}

    MemberList:
      type: object
      required: [total, offset, items]
      properties:
        total: *total
        offset: *count
        items: {type: array, items: {$ref: "#/components/schemas/Member"}}

    Pod:
      type: object
      required: [containers, initContainers, defaultContainer, uid, statuses]
      properties:
        containers: *texts
        initContainers: *texts
        defaultContainer: *text
        uid: *text
        statuses:
          type: array
          description: Of the containers that the kubelet has reported on
          items:
            type: object
            required: [name, running, restarts]
            properties: {name: *text, running: *flag, restarts: *count}

    WhatIf:
      type: object
      required: [kind, namespace, name, outlook, message, members, gpus, placements, victims, warnings]
      properties:
        kind: *text
        namespace: *text
        name: *text
        queue: *text
        outlook: {enum: [Starts, Preempts, Waits]}
        reason: {type: string, description: "As for a waiting job, or Suspended"}
        message: *text
        members: *count
        gpus: *number
        placements:
          type: array
          items:
            type: object
            required: [role, index, node]
            properties: {role: *text, index: *count, node: *text}
        victims:
          type: array
          items:
            type: object
            allOf: [*jobRef]
            properties:
              members: &loses {type: integer, description: How many it loses. Absent if it goes whole.}
        hiddenVictims: {type: integer, description: How many more there are that the caller may not list}
        warnings: *texts

    NodeState:
      description: Leaving is about to be removed, as by an autoscaler
      enum: [Ready, Cordoned, NotReady, Leaving]

    GpuShare:
      type: object
      description: Units that one queue has. Without `queue` they are charged to none.
      required: [units]
      properties: {queue: *text, units: *count}

    GpuPool:
      type: object
      description: >-
        The units that a node advertises under one name. Kubernetes does not say which device a pod
        has, so `shares` are counts. Neuron's devices and cores are one pool, counted in cores.
      required: [resource, sharing, mig, devices, slicesPerDevice, units, used, reserved, shares]
      properties:
        resource: *text
        product: *text
        unit: {type: string, description: 'What to call a unit, such as "TPU chip". Absent for GPUs.'}
        sharing: {enum: [none, time-slicing, mps]}
        mig: {type: boolean, description: A device is a MIG instance}
        devices: *count
        slicesPerDevice: *count
        units: {type: integer, description: Allocatable. Fewer than all slices if some are unhealthy.}
        used: *count
        reserved: {type: integer, description: Unused and kept for a waiting job}
        sliceMemory: {type: integer, description: A unit's even share in bytes}
        shares: {type: array, items: {$ref: "#/components/schemas/GpuShare"}}

    Window:
      type: object
      required: [name, open, start, end, queues]
      properties:
        name: *text
        open: *flag
        start: {type: string, format: date-time, description: Of the open or next occurrence}
        end: *time
        everySeconds: *count
        queues:
          type: array
          description: Who may use its nodes meanwhile. None means maintenance.
          items: *text

    WindowList:
      type: object
      required: [items]
      properties:
        items:
          type: array
          items:
            type: object
            allOf: [{$ref: "#/components/schemas/Window"}]
            required: [nodeSelector, nodes, shutOut]
            properties:
              nodeSelector: *labels
              nodes: *count
              shutOut:
                type: array
                description: What other queues have on its nodes now
                items:
                  type: object
                  required: [queue, pods, gpus]
                  properties: {queue: *text, pods: *count, gpus: *number}

    ScaleUpList:
      type: object
      required: [total, offset, items]
      properties:
        total: *total
        offset: *count
        items:
          type: array
          items:
            type: object
            allOf: [*jobRef]
            required: [scaleUp]
            properties:
              scaleUp: {$ref: "#/components/schemas/ScaleUp"}

    InterruptionList:
      type: object
      required: [since, total, offset, items]
      properties:
        since: {type: string, format: date-time, description: None that came later is missing}
        total: *total
        offset: *count
        items:
          type: array
          items:
            type: object
            required: [time, event, message, kind, namespace, name]
            properties:
              time: *time
              event: {enum: [Interrupted, Preempted, Shrunk]}
              message: *text
              kind: {type: string, description: Of the object that got the event}
              namespace: *text
              name: *text
              queue: *text
              job: *jobRef

    Node:
      type: object
      required: [name, state, cordoned, allocatable, used, gpus, usedGpus, pools]
      properties:
        name: *text
        state: {$ref: "#/components/schemas/NodeState"}
        cordoned: {type: boolean, description: The state is also Cordoned under a quarantine}
        trouble:
          type: object
          required: [state, cause, failedJobs, refusedPods]
          properties:
            state: {enum: [Quarantined, Suspect]}
            cause: *text
            failedJobs: {type: integer, description: "Since the last success there, at most 8"}
            refusedPods: *count
            until: {type: string, format: date-time, description: When it ends by itself}
        windows: {type: array, items: {$ref: "#/components/schemas/Window"}}
        allocatable: *resources
        used: *resources
        gpus: {type: number, description: Physical}
        usedGpus: *number
        pools: {type: array, items: {$ref: "#/components/schemas/GpuPool"}}
        warning: {type: string, description: On GPU labels or a topology that could not be used}

    NodeList:
      type: object
      required: [total, offset, items]
      properties:
        total: *total
        offset: *count
        items: {type: array, items: {$ref: "#/components/schemas/Node"}}

    NodeDetail:
      type: object
      allOf: [{$ref: "#/components/schemas/Node"}]
      required: [labels, taints, occupants]
      properties:
        labels: *labels
        taints: {type: array, items: {type: string, examples: ["key=value:NoSchedule"]}}
        deviceCount: {type: integer, description: How many devices of ResourceSlices it reaches}
        devices:
          type: array
          description: The first 1,000 of those
          items:
            type: object
            required: [id, driver, pool, name, state]
            properties:
              id: {type: string, examples: [DRIVER/POOL/NAME]}
              driver: *text
              pool: *text
              name: *text
              state:
                description: >-
                  Claimed includes those that muster holds for a job. Overlapped means that another
                  partition of the same hardware is claimed.
                enum: [Free, Claimed, Overlapped, Tainted]
        occupants:
          type: array
          items:
            type: object
            required: [state, request, gpus]
            properties:
              state:
                description: Held is for an admitted job, and Reserved for a waiting one
                enum: [Bound, Held, Reserved]
              namespace: *text
              pod: *text
              queue: *text
              job: *jobRef
              request: *resources
              gpus: *number
              devices: {type: array, description: The ids of those that it claims, items: *text}

    QueueFile:
      type: object
      required: [text, version, origin, editable, default, warnings]
      properties:
        text: {type: string, description: The version in force}
        version: {type: string, description: Of what is stored. Send it back to apply an edit.}
        storedText: {type: string, description: What is stored if that is not in force. Edit this.}
        origin: {type: string, examples: [ConfigMap muster-system/muster-config]}
        editable: {type: boolean, description: False if the daemon reads a local file}
        default: {type: boolean, description: There is no file and `text` is one to start from}
        loadedAt: *time
        problem: {type: string, description: Why the stored version is not in force}
        warnings: *remarks

    Validation:
      type: object
      required: [valid, warnings]
      properties:
        valid: *flag
        error: {$ref: "#/components/schemas/Remark"}
        warnings: *remarks

    Effect:
      type: object
      description: The first 200 jobs of `total`, the earliest first
      required: [total, items]
      properties:
        total: *count
        items:
          type: array
          items:
            type: object
            allOf: [*jobRef]
            required: [gpus]
            properties:
              gpus: *number
              message: *text
              at: {type: string, format: date-time, description: When it is admitted or evicted}
              afterSeconds: {type: integer, description: From now until then}
              members: *loses

    Preview:
      type: object
      required: [warnings, queues, horizonSeconds, admitted, evicted, overQuota, blocked]
      properties:
        horizonSeconds: {type: integer, description: How far ahead it has looked}
        warnings: *remarks
        queues:
          type: array
          description: Queues that come, go or get other limits
          items:
            type: object
            required: [path, change, used, guaranteed, max, oldGuaranteed, oldMax]
            properties:
              path: *text
              change: {enum: [added, removed, changed]}
              used: *resources
              guaranteed: *resources
              max: *resources
              oldGuaranteed: *resources
              oldMax: *resources
        admitted:
          description: Waiting jobs that would start
          $ref: "#/components/schemas/Effect"
        evicted:
          description: Admitted jobs that would be evicted or lose members, at once or after a delay
          $ref: "#/components/schemas/Effect"
        overQuota:
          description: Admitted jobs that would run on above a limit, the newest in each queue
          $ref: "#/components/schemas/Effect"
        blocked:
          description: Waiting jobs that would lose their queue, be held, or exceed its maximum alone
          $ref: "#/components/schemas/Effect"

    FleetMemberList:
      type: object
      required: [now, items]
      properties:
        now: *time
        items:
          type: array
          items:
            type: object
            required: [name, state, jobs, labels]
            properties:
              name: *text
              state: {enum: [Connecting, Ready, Cordoned, Leaving, Unhealthy]}
              message: {type: string, description: Why it is unhealthy}
              since: {type: string, format: date-time, description: When its health last changed}
              labels: *labels
              jobs: {type: integer, description: Of the hub's jobs that have not ended}
              nodes: {type: integer, description: Absent like the next two while it is out of reach}
              capacity: *resources
              used: *resources

    FleetJobList:
      type: object
      required: [total, offset, items, counts]
      properties:
        total: *total
        offset: *count
        counts:
          type: object
          description: By state, of the jobs that pass every filter but `state`
          additionalProperties: *count
        items:
          type: array
          items:
            type: object
            required: [uid, kind, namespace, name, state, replicas, createdAt]
            properties:
              uid: *text
              kind: *text
              namespace: *text
              name: *text
              state: {enum: [Unreachable, Running, Launching, Waiting, Suspended, Failed, Succeeded]}
              reason: *text
              message: *text
              cluster: {type: string, description: The member that has the job}
              replicas: *count
              bound:
                type: integer
                minimum: 0
                description: Its pods that have a node. Only for a kind that another controller runs, while its member answers.
              createdAt: *time
