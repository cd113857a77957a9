// The replies of /api/v1, so far as the pages read them. api/openapi.yaml is the contract.
declare namespace Api {
  type Resources = Record<string, number | undefined>;
  type JobState = "Waiting" | "Launching" | "Running" | "Suspended" | "Succeeded" | "Failed";
  type JobCounts = Record<JobState, number>;
  type List<Item> = { total: number; offset: number; items: Item[] };
  type Remark = { message: string; line?: number };
  type Session = { user?: string; hub?: boolean };

  interface GpuTotals {
    product?: string;
    total: number;
    used: number;
    free: number;
    stranded: number;
    reservedIdle: number;
    unavailable: number;
    uncharged: number;
  }

  interface Overview {
    version: string;
    server: string;
    now: string;
    nodes: { total: number; ready: number; withGpus: number };
    jobs: JobCounts;
    waitingReasons: Record<string, number>;
    gpus: GpuTotals;
    waitingGpus: number;
    products: GpuTotals[];
    capacity: Resources;
    used: Resources;
    autoscaler?: Autoscaler;
    health: { name: string; ok: boolean; message: string }[];
  }

  interface Point {
    time: string;
    total: number;
    used: number;
    waiting: number;
    queues: Resources;
  }
  type History = { points: Point[] };

  interface Queue {
    path: string;
    name: string;
    depth: number;
    leaf: boolean;
    origin: string;
    held: boolean;
    weight: number;
    used: Resources;
    waiting: Resources;
    guaranteed: Resources;
    max: Resources;
    caps: Cap[];
    overMax: boolean;
    maxJobs?: number;
    runningJobs: number;
    waitingJobs: number;
    recentGpus?: number;
    standing?: Standing;
    budget?: Budget;
    properties: Record<string, string>;
  }

  type Cap = { queue: string; resource: string; used: number; max: number };

  interface Standing {
    name: string;
    place: number;
    of: number;
    recentGpus: number;
    belowGuarantee: boolean;
  }

  interface Budget {
    queue: string;
    period: string;
    gpuHours: number;
    spentGpuHours: number;
    renewsAt: string;
  }

  type Used = { gpuSeconds: number; lostGpuSeconds: number; daily?: number[] };
  type UsageItem = Used & { name: string; guaranteedGpuSeconds?: number };

  interface Usage extends Used {
    by: string;
    since: string;
    until: string;
    items: UsageItem[];
    budgets: Budget[];
    warnings: string[];
  }

  type QueueList = List<Queue> & { capacity: Resources };

  type JobRef = { uid: string; kind: string; namespace: string; name: string; queue?: string };

  type ScaleUp =
    | { state: "Failed"; failure?: string; pausedUntil?: string }
    | {
        state: "Asking" | "Fits";
        name: string;
        since: string;
        members: number;
        gpus: number;
        answer?: string;
        newNodes: number;
        deadline?: string;
        failure?: string;
      };

  interface MemberFailure {
    pod: string;
    role: string;
    index?: number;
    node?: string;
    container?: string;
    exitCode?: number;
    reason?: string;
    time?: string;
    restarted?: boolean;
  }

  type Dependency = { kind: string; name: string; met: boolean; state?: JobState };
  type NamespaceList = { all: boolean; complete: boolean; items: string[] };

  interface Job extends JobRef {
    state: JobState;
    reason?: string;
    problem?: string;
    failure?: MemberFailure;
    applicationId?: string;
    user?: string;
    priority: number;
    createdAt: string;
    queuedAt?: string;
    admittedAt?: string;
    finishedAt?: string;
    attempt: number;
    members: { total: number; required: number; seated: number; arrived: number; bound: number };
    gpus: number;
    request: Resources;
    place?: number;
    scaleUp?: ScaleUp;
  }
  type JobList = List<Job> & { counts: JobCounts };

  interface JobDetail extends Job {
    message?: string;
    inLine?: number;
    estimatedStart?: string;
    expectedRuntimeSeconds?: number;
    runtimeLimitSeconds?: number;
    outOfTimeAt?: string;
    noticeSeconds?: number;
    eviction?: { time: string; message?: string };
    startAfter?: string;
    dependencies?: Dependency[];
    reserving?: boolean;
    inTheWay?: InTheWay;
    queueStandings?: Standing[];
    userStanding?: Standing;
    roles: { name: string; count: number; required: number; request: Resources }[];
    timeline: { time: string; event: string; reason?: string; message?: string }[];
    actions: ("suspend" | "resume" | "delete")[];
  }

  interface InTheWay {
    total: number;
    hidden: number;
    items: (JobRef & { state: JobState; user?: string; gpus: number })[];
  }

  interface Member {
    role: string;
    index?: number;
    state: string;
    pod?: string;
    node?: string;
    gpus: number;
    message?: string;
    failedFirst?: boolean;
    exitCode?: number;
    restarts?: number;
    devices?: { driver: string; pool: string; name: string; allocated: boolean }[];
  }

  interface Pod {
    uid: string;
    containers: string[];
    initContainers: string[];
    defaultContainer: string;
    statuses: { name: string; running: boolean; restarts: number }[];
  }

  interface WhatIf {
    kind: string;
    name: string;
    queue?: string;
    outlook: "Starts" | "Preempts" | "Waits";
    reason?: string;
    message: string;
    members: number;
    gpus: number;
    placements: { role: string; index: number; node: string }[];
    victims: (JobRef & { members?: number })[];
    hiddenVictims?: number;
    warnings: string[];
  }

  interface GpuPool {
    resource: string;
    product?: string;
    unit?: string;
    mig: boolean;
    devices: number;
    slicesPerDevice: number;
    units: number;
    used: number;
    reserved: number;
    shares: { queue?: string; units: number }[];
  }

  interface Node {
    name: string;
    state: string;
    cordoned: boolean;
    trouble?: Trouble;
    windows?: Window[];
    allocatable: Resources;
    used: Resources;
    gpus: number;
    usedGpus: number;
    pools: GpuPool[];
    warning?: string;
  }

  interface Occupant {
    state: string;
    namespace?: string;
    pod?: string;
    queue?: string;
    job?: JobRef;
    request: Resources;
    gpus: number;
    devices?: string[];
  }
  type NodeDetail = Node & {
    labels: Record<string, string>;
    taints: string[];
    devices?: Device[];
    deviceCount?: number;
    occupants: Occupant[];
  };

  interface QueueFile {
    text: string;
    storedText?: string;
    version: string;
    origin: string;
    editable: boolean;
    default: boolean;
    problem?: string;
    warnings: Remark[];
  }
  type Validation = { valid: boolean; error?: Remark; warnings: Remark[] };
  type Affected = JobRef & {
    gpus: number;
    message?: string;
    afterSeconds?: number;
    members?: number;
  };
  type Effect = { total: number; items: Affected[] };

  interface QueueChange {
    path: string;
    change: string;
    guaranteed: Resources;
    max: Resources;
    oldGuaranteed: Resources;
    oldMax: Resources;
  }

  interface Preview {
    queues: QueueChange[];
    horizonSeconds: number;
    admitted: Effect;
    evicted: Effect;
    overQuota: Effect;
    blocked: Effect;
  }

  interface FleetMember {
    name: string;
    state: string;
    message?: string;
    labels: Record<string, string>;
    jobs: number;
    nodes?: number;
    capacity?: Resources;
    used?: Resources;
  }

  interface FleetJob extends JobRef {
    state: string;
    message?: string;
    cluster?: string;
    replicas: number;
    createdAt: string;
  }

  interface Fleet {
    members: FleetMember[];
    jobs: List<FleetJob> & { counts: Record<string, number> };
  }
}
