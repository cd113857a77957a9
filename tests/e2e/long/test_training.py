"""Real frameworks, submitted as jobs to a sandbox that runs its pods. The first run installs about
5 GB from conda-forge into the user's cache folder."""

import re
import subprocess
import sys
from functools import partial

import pytest
import yaml

from harness import EXAMPLES, GPU, eventually, job, queue_file, role, tfjob
from harness.control_plane import control_plane
from sandbox.programs import cached, conda_environment

SECONDS = 600
SDK = "kubeflow-training==1.9.4"
# What stands in for each image.
IMAGES = {
    "example/jax": ("jax", ["python=3.12", "jax", "jaxlib=*=cpu*"]),
    "pytorch/pytorch": ("pytorch", ["python=3.12", "pytorch-cpu"]),
    "tensorflow/tensorflow": ("tensorflow", ["python=3.12", "tensorflow-cpu"]),
    "mpioperator/openmpi": ("openmpi", ["openmpi=5", "openssh"]),
}


def install(packages, prefix):
    if not conda_environment(prefix, packages):
        pytest.fail("the frameworks come from conda-forge: install micromamba, mamba or conda")


@pytest.fixture(scope="module")
def sandbox(tmp_path_factory):
    images = {
        image: cached(f"image-{name}", partial(install, packages))
        for image, (name, packages) in IMAGES.items()
    }
    with control_plane(tmp_path_factory.mktemp("real"), real_pods=True, images=images) as sandbox:
        yield sandbox


@pytest.fixture(autouse=True)
def scheduled(cluster, muster):
    cluster.add_nodes(2)
    muster.start()
    yield
    # Shown only in the report of a failure, or with --capture=no.
    for pod in cluster.list("Pod", fields="status.phase=Failed"):
        if pod["status"].get("reason") != "DeadlineExceeded":
            print(cluster.kubectl("logs", "--all-containers", "--prefix", pod["metadata"]["name"]))


def run_example(cluster, name):
    (submitted,) = cluster.apply(EXAMPLES / name)
    submitted.wait("Succeeded", seconds=SECONDS)
    return submitted


def run(cluster, manifest):
    submitted = cluster.submit(manifest)
    submitted.wait("Succeeded", seconds=SECONDS)
    return submitted


def example(name):
    return yaml.safe_load((EXAMPLES / name).read_text())


def test_two_jax_processes_sum_over_gloo(cluster):
    done = run_example(cluster, "jaxjob.yaml")
    for index in (0, 1):
        assert "sum [2.]" in done.logs(f"worker-{index}").splitlines()


def test_pytorch_all_reduces_through_torchrun(cluster):
    done = run_example(cluster, "pytorchjob.yaml")
    for rank, replica in enumerate(["master-0", "worker-0", "worker-1"]):
        assert f"rank {rank} of 3: sum 3" in done.logs(replica)


def test_elastic_pytorch_workers_meet_at_their_rendezvous(cluster):
    manifest = example("pytorchjob.yaml")
    del manifest["spec"]["pytorchReplicaSpecs"]["Master"]
    manifest["spec"]["elasticPolicy"] = {"minReplicas": 2, "maxReplicas": 2}
    done = run(cluster, manifest)
    logs = done.logs("worker-0") + done.logs("worker-1")
    assert sorted(re.findall(r"rank (\d) of 2: sum 1", logs)) == ["0", "1"]


def test_pytorch_saves_on_notice_and_resumes(cluster, muster):
    cluster.add_node("gpu", gpus=1)
    owed = {"resources": {"guaranteed": {GPU: 1}}, "properties": {"preemption.delay": "0s"}}
    muster.start(queue_file(owed=owed, sandbox={}))
    volume = {
        "accessModes": ["ReadWriteOnce"],
        "capacity": {"storage": "1Gi"},
        "hostPath": {"path": "/unused"},
        "claimRef": {"namespace": cluster.namespace, "name": "torch-resume"},
    }
    metadata = {"name": cluster.namespace}
    cluster.create(
        {"apiVersion": "v1", "kind": "PersistentVolume", "metadata": metadata, "spec": volume}
    )
    text = (EXAMPLES / "pytorch-notice.yaml").read_text().replace('"6000"', '"300"')
    *others, manifest = yaml.safe_load_all(text)
    for other in others:
        cluster.create(other)
    training = cluster.submit(manifest)
    training.wait("Running", seconds=SECONDS)
    eventually(lambda: "starting at step 0" in training.logs("master-0"), seconds=SECONDS)

    # Well within the notice, so it is the report that ends the wait.
    owner = cluster.submit(tfjob("owner", gpus=1, queue="root.owed"))
    owner.wait("Running", seconds=90)
    assert "muster/checkpointed-at" in training.get()["metadata"]["annotations"]
    owner.finish()

    training.wait("Succeeded", seconds=SECONDS)
    assert re.search(r"starting at step [1-9]", training.logs("master-0"))
    assert "weight 3.0" in training.logs("master-0")


def test_tensorflow_workers_form_their_cluster_from_tf_config(cluster):
    done = run_example(cluster, "tfjob-all-reduce.yaml")
    for index in (0, 1):
        assert f"worker {index}: sum 2.0" in done.logs(f"worker-{index}")


PARAMETER_SERVER_TRAINING = """
import tensorflow as tf

resolver = tf.distribute.cluster_resolver.TFConfigClusterResolver()
if resolver.task_type != "chief":
    tf.distribute.Server(resolver.cluster_spec(), resolver.task_type, resolver.task_id).join()
strategy = tf.distribute.ParameterServerStrategy(resolver)
with strategy.scope():
    steps = tf.Variable(0)
coordinator = tf.distribute.coordinator.ClusterCoordinator(strategy)
step = tf.function(lambda: steps.assign_add(1))
for _ in range(3):
    coordinator.schedule(step)
coordinator.join()
print(steps.numpy(), "steps on", steps.device)
"""


def test_a_tensorflow_chief_drives_servers_that_are_then_stopped(cluster):
    command = ["python", "-c", PARAMETER_SERVER_TRAINING]
    image = {"image": "tensorflow/tensorflow"}
    roles = {name: role(command=command, container=image) for name in ("Chief", "PS", "Worker")}
    done = run(cluster, job("TFJob", "j", roles))
    assert "3 steps on /job:ps/" in done.logs("chief-0")
    done.wait_pods(0, "Running")
    assert "grpc://" in done.logs("ps-0")


def ranks_and_hosts(done):
    return sorted(re.findall(r"^rank (\d) on (\S+)$", done.logs("launcher"), re.MULTILINE))


def test_mpirun_reaches_late_workers_through_kubectl_exec(cluster):
    manifest = example("mpijob.yaml")
    late = {"annotations": {"muster/sandbox-start-seconds": "5"}}
    manifest["spec"]["mpiReplicaSpecs"]["Worker"]["template"]["metadata"] = late
    done = run(cluster, manifest)
    assert ranks_and_hosts(done) == [("0", "mpi-hello-worker-0"), ("1", "mpi-hello-worker-1")]


def test_mpirun_reaches_its_workers_through_ssh(cluster):
    # These settings are what an image made for mpi-operator holds.
    sshd = """exec "$(command -v sshd)" -De -f /dev/null -h /tmp/key -o StrictModes=no \
        -o PidFile=none -o "SetEnv=PATH=$PATH HOSTNAME=$HOSTNAME" """
    agent = "ssh -F /dev/null -i /tmp/key -o StrictHostKeyChecking=no"
    hello = 'echo "rank $OMPI_COMM_WORLD_RANK on $HOSTNAME"'
    mpirun = f"exec mpirun --prtemca plm_ssh_agent '{agent}' -np 2 sh -c '{hello}'"

    def as_user(replicas, script):
        return role(
            replicas,
            command=["sh", "-ec", f"install -m 600 ~/.ssh/id_rsa /tmp/key; {script}"],
            container={"image": "mpioperator/openmpi", "securityContext": {"runAsUser": 1000}},
        )

    roles = {"Launcher": as_user(1, mpirun), "Worker": as_user(2, sshd)}
    manifest = job("MPIJob", "j", roles, sshAuthMountPath="/home/user/.ssh")
    done = run(cluster, manifest | {"apiVersion": "kubeflow.org/v2beta1"})
    assert ranks_and_hosts(done) == [("0", "j-worker-0"), ("1", "j-worker-1")]


SDK_CLIENT = """
import sys
from kubeflow.training import TrainingClient

def train():
    import torch, torch.distributed as group
    group.init_process_group("gloo")
    total = torch.ones(1)
    group.all_reduce(total)
    print(f"total {total.item()}", flush=True)
    group.barrier()

client = TrainingClient(config_file=sys.argv[1], namespace=sys.argv[2])
client.create_job(
    name="sdk", train_func=train, base_image="pytorch/pytorch", num_workers=2,
    num_procs_per_worker=1, resources_per_worker={"cpu": "1"},
)
client.wait_for_job_conditions("sdk", polling_interval=1, wait_timeout=int(sys.argv[3]))
print("succeeded:", client.is_job_succeeded("sdk"))
print("listed:", [job.metadata.name for job in client.list_jobs()])
print("pods:", sorted(client.get_job_pod_names("sdk")))
print("master said:", client.get_job_logs("sdk")[0]["sdk-master-0"])
client.delete_job("sdk")
"""


def install_sdk(prefix):
    print(f"Installing {SDK} with pip into {prefix}")
    subprocess.run([sys.executable, "-m", "venv", "--clear", prefix], check=True)
    subprocess.run([prefix / "bin/python", "-m", "pip", "install", "--quiet", SDK], check=True)


def test_the_python_sdk_creates_awaits_reads_and_deletes_a_job(cluster, tmp_path):
    script = tmp_path / "client.py"
    script.write_text(SDK_CLIENT)
    python = cached(SDK.replace("==", "-"), install_sdk) / "bin/python"
    command = [python, script, cluster.kubeconfig, cluster.namespace, str(SECONDS)]
    output = subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout
    assert "succeeded: True\nlisted: ['sdk']\npods: ['sdk-master-0', 'sdk-worker-0']" in output
    assert "total 2.0" in output.partition("master said:")[2]
    assert cluster.list("PyTorchJob") == []
    eventually(lambda: cluster.list("Pod") + cluster.list("Service") == [])
