#include "api/v1/node_devices.h"

#include "cluster/devices/allocator.h"
#include "cluster/devices/holder.h"

/* A pool on the network may be of any size. */
#define DEVICES_LISTED 1000

static void put_device_id(struct writer *out, const char *key, const struct device *device)
{
    put_textf(out, key, "%s/%s/%s", device->slice->driver, device->slice->pool_name, device->name);
}

static const char *device_state(const struct cluster *cluster, const struct device *device)
{
    if (device->users[TALLY_LIVE])
        return "Claimed";
    if (!device_is_free(device, TALLY_LIVE))
        return "Overlapped";
    return device_is_tainted(&cluster->devices, device) ? "Tainted" : "Free";
}

static void put_device(struct writer *out, const struct cluster *cluster,
                       const struct device *device)
{
    begin_map(out, NULL);
    put_device_id(out, "id", device);
    put_text(out, "driver", device->slice->driver);
    put_text(out, "pool", device->slice->pool_name);
    put_text(out, "name", device->name);
    put_text(out, "state", device_state(cluster, device));
    end_map(out);
}

void put_node_devices(struct writer *out, const struct cluster *cluster, const struct node *node)
{
    size_t start = begin_list(out, "devices");
    int64_t count = 0;

    VEC_EACH (slice, &node->stock.slices) {
        VEC_EACH (device, &(*slice)->devices) {
            if (device_reaches(device, &node->spec) && ++count <= DEVICES_LISTED)
                put_device(out, cluster, device);
        }
    }
    end_or_omit(out, start, end_list);
    put_nonzero(out, "deviceCount", count);
}

static void put_grants(struct writer *out, const struct grants *grants)
{
    VEC_EACH (grant, grants) {
        if (grant->device && !grant->is_admin)
            put_device_id(out, NULL, grant->device);
    }
}

void put_held_devices(struct writer *out, const struct holder *holder)
{
    if (!holder)
        return;

    size_t start = begin_list(out, "devices");

    VEC_EACH (claim, &holder->claims)
        put_grants(out, &(*claim)->grants);
    put_grants(out, &holder->planned);
    end_or_omit(out, start, end_list);
}
