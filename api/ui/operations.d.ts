// The replies about windows, bad nodes, claimed devices, scale-ups and interruptions.
declare namespace Api {
  interface Window {
    name: string;
    open: boolean;
    start: string;
    end: string;
    everySeconds?: number;
    queues: string[];
  }

  interface WindowDetail extends Window {
    nodeSelector: Record<string, string>;
    nodes: number;
    shutOut: { queue: string; pods: number; gpus: number }[];
  }
  type WindowList = { items: WindowDetail[] };

  interface Trouble {
    state: "Quarantined" | "Suspect";
    cause: string;
    failedJobs: number;
    refusedPods: number;
    until?: string;
  }

  type Device = { id: string; driver: string; pool: string; name: string; state: string };

  type Autoscaler = { mode: string; way: string; provisioningClass?: string };
  type JobScaleUp = JobRef & { scaleUp: ScaleUp };

  interface Interruption {
    time: string;
    event: string;
    message: string;
    kind: string;
    namespace: string;
    name: string;
    queue?: string;
    job?: JobRef;
  }
  type InterruptionList = List<Interruption> & { since: string };
}
