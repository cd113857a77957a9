/* mpi_common.h - what the two kinds of MPIJob share. */
#ifndef MUSTER_KINDS_MPI_COMMON_H
#define MUSTER_KINDS_MPI_COMMON_H

#include "kinds/kubeflow/build.h"

enum {
    MPI_LAUNCHER,
    MPI_WORKER
};

#define MPI_CONFIG_VOLUME "mpi-job-config"
#define MPI_CONFIG_DIR "/etc/mpi"
#define MPI_HOSTFILE MPI_CONFIG_DIR "/hostfile"

/* MPIJob v2beta1, the variant of the table's MPIJob. */
extern const struct kind mpi_ssh_kind;

bool mpi_read(struct job_spec *job, json_object *spec, struct error *err);

int mpi_slots(const struct job_build *build);

void mpi_mount(json_object *container, const char *volume, const char *path);

/* Mounts these files of the job's ConfigMap in the main container. `files` ends with NULL. */
void mpi_mount_config(const struct pod_draft *pod, const char *const *files);

/* Keeps a launcher that asks for no GPU from seeing all those of its node. */
void mpi_hide_gpus(const struct pod_draft *pod);

struct mpi_hosts {
    bool with_launcher;
    const char *domain;     /* follows each member's name; with "", the hosts are pods' names */
    const char *slots_mark; /* stands between a host and its slots in the host file */
    bool discovery_has_slots;
};

/* Appends the ConfigMap with `hostfile` and `discover_hosts.sh`, and lends its data. */
json_object *mpi_add_config(const struct job_build *build, json_object *objects,
                            const struct mpi_hosts *hosts);

#endif
