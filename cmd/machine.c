#include "cmd/machine.h"

#include <errno.h>
#include <hwloc.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/file.h"
#include "base/text.h"
#include "base/utf8.h"
#include "config/yaml.h"

#define XML_BYTES_MAX (16 << 20)

#define NVIDIA_VENDOR 0x10de
#define CLASS_VGA 0x0300
#define CLASS_3D 0x0302

/* The GPUs, each with what it has in common with the others of its group. */
struct gpus {
    hwloc_obj_t devices[LAYOUT_GROUPS_MAX];
    hwloc_obj_t root_port[LAYOUT_GROUPS_MAX];
    hwloc_obj_t nvlink[LAYOUT_GROUPS_MAX]; /* one GPU of those that NVLink joins it to */
    size_t len;
};

static bool is_gpu(const struct hwloc_obj *device)
{
    const struct hwloc_pcidev_attr_s *pci = &device->attr->pcidev;

    return pci->vendor_id == NVIDIA_VENDOR &&
           (pci->class_id == CLASS_VGA || pci->class_id == CLASS_3D);
}

/* The highest bridge below the host bridge, or the device if it hangs there directly. */
static hwloc_obj_t root_port_of(hwloc_obj_t device)
{
    while (device->parent->type == HWLOC_OBJ_BRIDGE &&
           device->parent->attr->bridge.upstream_type != HWLOC_OBJ_BRIDGE_HOST)
        device = device->parent;
    return device;
}

static bool find_gpus(hwloc_topology_t topology, struct gpus *gpus, struct error *err)
{
    for (hwloc_obj_t device = NULL; (device = hwloc_get_next_pcidev(topology, device));) {
        if (!is_gpu(device))
            continue;
        if (gpus->len == LAYOUT_GROUPS_MAX)
            return error_set(err, "the machine has more than %d GPUs", LAYOUT_GROUPS_MAX);
        gpus->root_port[gpus->len] = root_port_of(device);
        gpus->nvlink[gpus->len] = device;
        gpus->devices[gpus->len++] = device;
    }
    return true;
}

static bool count_by_numa(hwloc_topology_t topology, const struct gpus *gpus,
                          struct gpu_groups *groups, struct error *err)
{
    hwloc_obj_t numa = NULL;

    while ((numa = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_NUMANODE, numa))) {
        uint8_t count = 0;

        for (size_t i = 0; i < gpus->len; i++) {
            const struct hwloc_obj *near =
                hwloc_get_non_io_ancestor_obj(topology, gpus->devices[i]);

            count += hwloc_bitmap_first(near->nodeset) == (int)numa->os_index;
        }
        /* A subtype marks special memory, such as the GPUs' own. */
        if (!count && (numa->subtype || hwloc_bitmap_iszero(numa->cpuset)))
            continue;
        if (groups->len == LAYOUT_GROUPS_MAX)
            return error_set(err, "the machine has more than %d NUMA nodes", LAYOUT_GROUPS_MAX);
        groups->sizes[groups->len++] = count;
    }
    return true;
}

/* Lists how many GPUs share each key, where that is at least `least`. */
static void count_by_key(const hwloc_obj_t *keys, size_t len, uint8_t least,
                         struct gpu_groups *groups)
{
    for (size_t i = 0; i < len; i++) {
        bool is_first = true;
        uint8_t count = 0;

        for (size_t j = 0; j < len; j++) {
            is_first &= j >= i || keys[j] != keys[i];
            count += keys[j] == keys[i];
        }
        if (is_first && count >= least)
            groups->sizes[groups->len++] = count;
    }
}

/* The NVLink group of a row of the matrix, or NULL if the row is a processor or a switch. */
static hwloc_obj_t nvlink_group(const struct gpus *gpus, const struct hwloc_obj *row)
{
    for (size_t i = 0; row && i < gpus->len; i++) {
        if (gpus->devices[i] == row || gpus->devices[i] == row->parent)
            return gpus->nvlink[i];
    }
    return NULL;
}

static void join_linked(struct gpus *gpus, const struct hwloc_distances_s *links)
{
    for (size_t cell = 0; cell < (size_t)links->nbobjs * links->nbobjs; cell++) {
        hwloc_obj_t kept = nvlink_group(gpus, links->objs[cell / links->nbobjs]);
        hwloc_obj_t joined = nvlink_group(gpus, links->objs[cell % links->nbobjs]);

        for (size_t i = 0; kept && links->values[cell] && i < gpus->len; i++) {
            if (gpus->nvlink[i] == joined)
                gpus->nvlink[i] = kept;
        }
    }
}

static void join_by_nvlink(hwloc_topology_t topology, struct gpus *gpus)
{
    struct hwloc_distances_s *links = NULL;
    unsigned count = 1;

    if (hwloc_distances_get_by_name(topology, "NVLinkBandwidth", &count, &links, 0) || !count)
        return;

    /* The closure finds the pairs that meet at an NVSwitch, but erases the direct links. */
    join_linked(gpus, links);
    hwloc_distances_transform(topology, links, HWLOC_DISTANCES_TRANSFORM_TRANSITIVE_CLOSURE, NULL,
                              0);
    join_linked(gpus, links);
    hwloc_distances_release(topology, links);
}

/* Without libxml2, hwloc takes neither a BOM nor a carriage return. */
static void clean_text(struct buffer *text)
{
    size_t kept = 0;

    utf8_from_marked(text);
    for (size_t i = 0; i < text->len; i++) {
        if (text->data[i] != '\r')
            text->data[kept++] = text->data[i];
    }
    buffer_truncate(text, kept);
}

static bool load_xml(hwloc_topology_t topology, const char *path, struct error *err)
{
    struct buffer text = {0};
    bool ok = file_read(path, XML_BYTES_MAX, &text, err);

    clean_text(&text);
    if (ok && (hwloc_topology_set_xmlbuffer(topology, buffer_text(&text), (int)text.len + 1) ||
               hwloc_topology_load(topology))) {
        ok = error_set(err,
                       "%s: not a topology that hwloc %s can read; write one with "
                       "`lstopo --of xml`, and with hwloc 3 add `--export-xml-flags v2`",
                       path, HWLOC_VERSION);
    }
    buffer_clear(&text);
    return ok;
}

static bool load(hwloc_topology_t topology, const char *xml, struct error *err)
{
    /* The agent's container may be confined to a few processors, but the kubelet is not. */
    hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_INCLUDE_DISALLOWED);
    hwloc_topology_set_io_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_IMPORTANT);
    if (xml)
        return load_xml(topology, xml, err);
    return hwloc_topology_load(topology) == 0 ||
           error_set(err, "hwloc cannot read this machine: %s", strerror(errno));
}

bool machine_read(const char *xml, struct layout *layout, struct error *err)
{
    hwloc_topology_t topology = NULL;
    struct gpus gpus = {0};

    layout->numa.len = layout->pcie.len = layout->nvlink.len = 0;
    if (hwloc_topology_init(&topology))
        return error_set(err, "cannot start hwloc: %s", strerror(errno));

    bool ok = load(topology, xml, err) && find_gpus(topology, &gpus, err) &&
              count_by_numa(topology, &gpus, &layout->numa, err);

    if (ok) {
        join_by_nvlink(topology, &gpus);
        count_by_key(gpus.root_port, gpus.len, 1, &layout->pcie);
        count_by_key(gpus.nvlink, gpus.len, 2, &layout->nvlink);
    }
    hwloc_topology_destroy(topology);
    return ok;
}

static bool read_policy(const struct yaml *config, struct layout *layout, struct error *err)
{
    const char *policy = yaml_get_text(config, "topologyManagerPolicy");
    const char *scope = yaml_get_text(config, "topologyManagerScope");

    if (!text_equal(yaml_get_text(config, "kind"), "KubeletConfiguration"))
        return error_set(err, "its kind is not KubeletConfiguration");
    if (!text_is_empty(scope) && !numa_scope_parse(scope, &layout->pod_scope, err))
        return error_wrap(err, "topologyManagerScope");
    return numa_policy_parse(text_is_empty(policy) ? "none" : policy, &layout->policy, err) ||
           error_wrap(err, "topologyManagerPolicy");
}

bool machine_read_kubelet(const char *path, struct layout *layout, struct error *err)
{
    struct yaml_file *file = yaml_read(path, err);
    bool ok = file && (read_policy(yaml_first(file), layout, err) || error_wrap(err, "%s", path));

    yaml_destroy(file);
    return ok;
}
