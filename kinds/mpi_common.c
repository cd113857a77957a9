/* mpi_common.c - the launcher's role and its list of hosts. */
#include "kinds/mpi_common.h"

#include "base/bitset.h"
#include "base/buffer.h"
#include "base/text.h"
#include "workload/field.h"
#include "workload/routing.h"

bool mpi_read(struct job_spec *job, json_object *spec, struct error *err)
{
    int64_t slots = 1;

    job->decider = MPI_LAUNCHER;
    job->roles[MPI_LAUNCHER].leaders = LEADERS_ALL;
    return job_require_one(job, MPI_LAUNCHER, err) &&
           field_int(&(struct fields){spec, "spec", err}, "slotsPerWorker", 0, INT32_MAX, &slots);
}

int mpi_slots(const struct job_build *build)
{
    return (int)json_int(build->spec, "slotsPerWorker", 1);
}

void mpi_mount(json_object *container, const char *volume, const char *path)
{
    json_push(json_ensure_array(container, "volumeMounts"),
              JSON_OF("name", volume, "mountPath", path));
}

void mpi_mount_config(const struct pod_draft *pod, const char *const *files)
{
    json_object *volume = JSON_OF("name", MPI_CONFIG_VOLUME);

    json_set_textf(volume, "configMap.name", "%s-config", pod->job->name);
    for (const char *const *file = files; *file; file++) {
        json_object *item = JSON_OF("key", *file, "path", *file);

        json_set_int(item, "mode", text_ends_with(*file, ".sh") ? 0555 : 0444);
        json_push(json_ensure_array(volume, "configMap.items"), item);
    }
    json_push(json_ensure_array(pod->pod, "spec.volumes"), volume);
    mpi_mount(pod->main, MPI_CONFIG_VOLUME, MPI_CONFIG_DIR);
}

void mpi_hide_gpus(const struct pod_draft *pod)
{
    draft_env_in(pod, pod->main, VISIBLE_DEVICES, "%s", "");
    draft_env_in(pod, pod->main, "NVIDIA_DRIVER_CAPABILITIES", "%s", "");
}

json_object *mpi_add_config(const struct job_build *build, json_object *objects,
                            const struct mpi_hosts *hosts)
{
    json_object *data =
        json_ensure_map(job_build_extra(build, objects, "v1", "ConfigMap", "-config"), "data");
    struct buffer hostfile = {0};
    struct buffer script = {0};

    buffer_puts(&script, "#!/bin/sh\n");
    for (int role = hosts->with_launcher ? MPI_LAUNCHER : MPI_WORKER; role <= MPI_WORKER; role++) {
        for (int32_t i = 0; i < build->job->roles[role].count; i++) {
            struct member_name name = *hosts->domain ? job_member_name(build->job, role, i)
                                                     : job_build_pod_name(build, role, i);

            buffer_printf(&hostfile, "%s%s%s%d\n", name.text, hosts->domain, hosts->slots_mark,
                          mpi_slots(build));
            if (role == MPI_WORKER &&
                !(build->running_workers && bitset_has(build->running_workers, (size_t)i)))
                continue;
            buffer_printf(&script, "echo %s%s", name.text, hosts->domain);
            if (hosts->discovery_has_slots)
                buffer_printf(&script, ":%d", mpi_slots(build));
            buffer_puts(&script, "\n");
        }
    }
    json_set_key_text(data, "hostfile", buffer_text(&hostfile));
    json_set_key_text(data, "discover_hosts.sh", buffer_text(&script));
    buffer_clear(&hostfile);
    buffer_clear(&script);
    return data;
}
