#include "kube/decode/storage.h"

#include <string.h>

#include "base/atom.h"
#include "base/text.h"
#include "kube/decode/decode.h"
#include "net/timestamp.h"

#define OLD_CLASS_KEY "volume.beta.kubernetes.io/storage-class"

/* The volume types of Kubernetes' own that a CSI driver has taken over. */
static const struct old_type {
    const char *field;
    const char *id;
    const char *provisioner;
    const char *driver;
} old_types[] = {
    {"awsElasticBlockStore", "volumeID", "kubernetes.io/aws-ebs", "ebs.csi.aws.com"},
    {"gcePersistentDisk", "pdName", "kubernetes.io/gce-pd", "pd.csi.storage.gke.io"},
    {"azureDisk", "diskURI", "kubernetes.io/azure-disk", "disk.csi.azure.com"},
    {"cinder", "volumeID", "kubernetes.io/cinder", "cinder.csi.openstack.org"},
    {"portworxVolume", "volumeID", "kubernetes.io/portworx-volume", "pxd.portworx.com"},
    {"vsphereVolume", "volumePath", "kubernetes.io/vsphere-volume", "csi.vsphere.vmware.com"},
};

/* NULL if the volume is of no such type. */
static const struct old_type *old_type_of(json_object *source)
{
    for (size_t i = 0; i < ARRAY_LEN(old_types); i++) {
        if (json_key(source, old_types[i].field))
            return &old_types[i];
    }
    return NULL;
}

PRINTF_LIKE(1, 2)
static const char *atom_printf(const char *format, ...)
{
    DECLARE_FORMATTED(text, format);

    const char *atom = atom_get(text);

    free(text);
    return atom;
}

static int64_t decode_bytes(json_object *root, const char *path, int64_t absent)
{
    quantity amount;

    return json_at(root, path) && decode_quantity(json_at(root, path), &amount, NULL)
               ? (int64_t)((amount + 999) / 1000)
               : absent;
}

static struct volume_terms decode_terms(json_object *object, const char *size_path)
{
    static const char *const modes[] = {"ReadWriteOnce", "ReadOnlyMany", "ReadWriteMany",
                                        "ReadWriteOncePod"};
    const char *old_class = annotation_of(object, OLD_CLASS_KEY);
    struct volume_terms terms = {
        .class = old_class ? atom_get(old_class) : decode_atom(object, "spec.storageClassName"),
        .attributes = decode_atom(object, "spec.volumeAttributesClassName"),
        .size = decode_bytes(object, size_path, 0),
        .is_block = json_text_is(object, "spec.volumeMode", "Block"),
    };

    for (unsigned i = 0; i < ARRAY_LEN(modes); i++)
        terms.access |=
            json_find(json_array(object, "spec.accessModes"), "", modes[i]) ? 1U << i : 0;
    return terms;
}

static struct claim *decode_template(json_object *object)
{
    struct claim *claim = xcalloc(1, sizeof(*claim));

    claim->terms = decode_terms(object, "spec.resources.requests.storage");
    if (json_map(object, "spec.selector"))
        decode_label_selector(json_map(object, "spec.selector"), &claim->volumes, NULL);
    return claim;
}

static void *decode_claim(json_object *object)
{
    struct claim *claim = decode_template(object);

    claim->uid = decode_atom(object, "metadata.uid");
    claim->volume = decode_atom(object, "spec.volumeName");
    claim->node = atom_get(annotation_of(object, "volume.kubernetes.io/selected-node"));
    claim->is_bound = claim->volume && json_key(json_map(object, "metadata.annotations"),
                                                "pv.kubernetes.io/bind-completed");
    claim->is_unusable = json_at(object, "metadata.deletionTimestamp") ||
                         json_text_is(object, "status.phase", "Lost");
    return claim;
}

/* A label of an old volume that names its zones or regions, joined by "__". */
static const struct zone_label {
    const char *key;
    const char *successor; /* which a node may have in its place */
} zone_labels[] = {
    {"topology.kubernetes.io/zone", NULL},
    {"topology.kubernetes.io/region", NULL},
    {"failure-domain.beta.kubernetes.io/zone", "topology.kubernetes.io/zone"},
    {"failure-domain.beta.kubernetes.io/region", "topology.kubernetes.io/region"},
};

static void require_zones(struct selector *selector, const char *key, const char *joined)
{
    char *text = xstrdup(joined);
    VEC(const char *) zones = {0};

    for (char *zone = text, *end; zone; zone = end ? end + 2 : NULL) {
        end = strstr(zone, "__");
        if (end)
            *end = '\0';
        VEC_PUSH(&zones, zone);
    }
    selector_require(selector, key, SELECT_IN, zones.items, zones.len);
    VEC_CLEAR(&zones);
    free(text);
}

/* A node with none of these labels is taken to be in a cluster of one zone. */
static void decode_zones(const struct zone_label *label, const char *zones,
                         struct node_choice *choice)
{
    struct node_term *term = VEC_ADD(choice);

    for (size_t i = 0; i < ARRAY_LEN(zone_labels); i++)
        selector_require(&term->labels, zone_labels[i].key, SELECT_DOES_NOT_EXIST, NULL, 0);
    require_zones(&VEC_ADD(choice)->labels, label->key, zones);
    if (!label->successor)
        return;
    term = VEC_ADD(choice);
    selector_require(&term->labels, label->key, SELECT_DOES_NOT_EXIST, NULL, 0);
    require_zones(&term->labels, label->successor, zones);
}

static void decode_reach(json_object *object, struct volume *volume)
{
    json_object *affinity = json_map(object, "spec.nodeAffinity.required");

    volume->has_affinity = affinity != NULL;
    if (affinity)
        decode_node_choice(affinity, VEC_ADD(&volume->reach), NULL);
    for (size_t i = 0; i < ARRAY_LEN(zone_labels); i++) {
        const char *zones = label_of(object, zone_labels[i].key);

        if (zones)
            decode_zones(&zone_labels[i], zones, VEC_ADD(&volume->reach));
    }
}

static void *decode_volume(json_object *object)
{
    struct volume *volume = xcalloc(1, sizeof(*volume));
    json_object *spec = json_map(object, "spec");
    json_object *claim = json_map(spec, "claimRef");
    const struct old_type *old = old_type_of(spec);

    volume->terms = decode_terms(object, "spec.capacity.storage");
    decode_labels(json_map(object, "metadata.labels"), &volume->labels);
    decode_reach(object, volume);
    if (claim)
        volume->claim = atom_printf("%s/%s", json_text_or_empty(claim, "namespace"),
                                    json_text_or_empty(claim, "name"));
    volume->claim_uid = decode_atom(claim, "uid");
    volume->is_available = json_text_is(object, "status.phase", "Available") &&
                           !json_at(object, "metadata.deletionTimestamp");
    volume->driver = old ? atom_get(old->driver) : decode_atom(spec, "csi.driver");
    volume->handle = old ? decode_atom(json_key(spec, old->field), old->id)
                         : decode_atom(spec, "csi.volumeHandle");
    return volume;
}

static const char *decode_provisioner(json_object *class)
{
    const char *name = json_text(class, "provisioner");

    for (size_t i = 0; i < ARRAY_LEN(old_types); i++) {
        if (text_equal(name, old_types[i].provisioner))
            return atom_get(old_types[i].driver);
    }
    return text_equal(name, "kubernetes.io/no-provisioner") ? NULL : atom_get(name);
}

static void require_values(struct selector *selector, json_object *expression)
{
    VEC(const char *) values = {0};

    JSON_EACH (value, json_array(expression, "values"))
        VEC_PUSH(&values, json_text_or_empty(value.value, ""));
    selector_require(selector, json_text_or_empty(expression, "key"), SELECT_IN, values.items,
                     values.len);
    VEC_CLEAR(&values);
}

static void *decode_class(json_object *object)
{
    struct storage_class *class = xcalloc(1, sizeof(*class));

    class->provisioner = decode_provisioner(object);
    class->waits_for_pod = json_text_is(object, "volumeBindingMode", "WaitForFirstConsumer");
    if (text_equal(annotation_of(object, "storageclass.kubernetes.io/is-default-class"), "true") ||
        text_equal(annotation_of(object, "storageclass.beta.kubernetes.io/is-default-class"),
                   "true"))
        class->default_since = timestamp_parse(json_text(object, "metadata.creationTimestamp"), 1);
    JSON_EACH (each, json_array(object, "allowedTopologies")) {
        struct node_term *term = VEC_ADD(&class->allowed);

        JSON_EACH (expression, json_array(each.value, "matchLabelExpressions"))
            require_values(&term->labels, expression.value);
    }
    return class;
}

static void *decode_capacity(json_object *object)
{
    struct storage_capacity *capacity = xcalloc(1, sizeof(*capacity));

    capacity->class = decode_atom(object, "storageClassName");
    decode_label_selector(json_map(object, "nodeTopology"), &capacity->nodes, NULL);
    capacity->largest =
        decode_bytes(object, "maximumVolumeSize", decode_bytes(object, "capacity", -1));
    /* kube-scheduler goes by the first of the two alone, so one volume of that size must pass. */
    capacity->total = MAX(decode_bytes(object, "capacity", INT64_MAX), capacity->largest);
    return capacity;
}

static void *decode_driver(json_object *object)
{
    const struct storage_driver driver = {json_flag(object, "spec.storageCapacity", false)};

    return xmemdup(&driver, sizeof(driver));
}

static void *decode_node_drivers(json_object *object)
{
    struct node_drivers *node = xcalloc(1, sizeof(*node));

    JSON_EACH (each, json_array(object, "spec.drivers")) {
        struct node_driver *driver = VEC_ADD(&node->drivers);

        driver->name = atom_get(json_text_or_empty(each.value, "name"));
        driver->most_volumes = json_int(each.value, "allocatable.count", INT64_MAX);
        JSON_EACH (key, json_array(each.value, "topologyKeys"))
            VEC_PUSH(&driver->topology_keys, atom_get(json_text_or_empty(key.value, "")));
    }
    return node;
}

static void *decode_attachment(json_object *object)
{
    const struct attachment attachment = {
        .node = decode_atom(object, "spec.nodeName"),
        .volume = decode_atom(object, "spec.source.persistentVolumeName")};

    return xmemdup(&attachment, sizeof(attachment));
}

void *decode_storage(enum storage_kind kind, json_object *object)
{
    static void *(*const decoders[STORAGE_KINDS])(json_object * object) = {
        [STORAGE_CLAIM] = decode_claim,           [STORAGE_VOLUME] = decode_volume,
        [STORAGE_CLASS] = decode_class,           [STORAGE_CAPACITY] = decode_capacity,
        [STORAGE_DRIVER] = decode_driver,         [STORAGE_NODE_DRIVERS] = decode_node_drivers,
        [STORAGE_ATTACHMENT] = decode_attachment,
    };

    return decoders[kind](object);
}

static struct mount *add_mount(struct pod_shape *draft, const char *name)
{
    struct mount *mount = VEC_ADD(&draft->mounts);

    mount->name = atom_get(name);
    return mount;
}

/* Takes over `disk`. */
static struct mount *add_disk(struct pod_shape *draft, json_object *volume, json_object *source,
                              const char *disk)
{
    struct mount *mount = add_mount(draft, json_text(volume, "name"));

    mount->disk = disk;
    mount->may_share = json_flag(source, "readOnly", false);
    return mount;
}

static void decode_disks(json_object *volume, struct pod_shape *draft)
{
    const struct old_type *old = old_type_of(volume);
    json_object *iscsi = json_key(volume, "iscsi");
    json_object *rbd = json_key(volume, "rbd");

    if (old) {
        json_object *source = json_key(volume, old->field);
        struct mount *mount =
            add_disk(draft, volume, source, atom_get(json_text_or_empty(source, old->id)));

        mount->driver = atom_get(old->driver);
        /* kube-scheduler lets pods share no EBS volume, and checks only one more of these types. */
        if (!json_key(volume, "gcePersistentDisk"))
            mount->may_share = !json_key(volume, "awsElasticBlockStore");
    }
    if (iscsi)
        add_disk(draft, volume, iscsi, atom_printf("iscsi %s", json_text_or_empty(iscsi, "iqn")));
    JSON_EACH (monitor, json_array(rbd, "monitors"))
        add_disk(draft, volume, rbd,
                 atom_printf("rbd %s %s/%s", json_text_or_empty(monitor.value, ""),
                             json_text_or_empty(rbd, "pool"), json_text_or_empty(rbd, "image")));
}

/* Its claim is made after the pod, and named for it. */
static void decode_ephemeral(json_object *volume, const char *namespace, const char *pod_name,
                             struct pod_shape *draft)
{
    json_object *template = json_map(volume, "ephemeral.volumeClaimTemplate");
    const char *name = json_text_or_empty(volume, "name");
    struct mount *mount = add_mount(draft, name);

    mount->template = decode_template(template);
    mount->template->wants_default_class =
        !mount->template->terms.class && !json_at(template, "spec.storageClassName");
    if (pod_name)
        mount->claim = atom_printf("%s/%s-%s", namespace, pod_name, name);
}

void decode_pod_mounts(json_object *pod, const char *namespace, const char *pod_name,
                       struct pod_shape *draft)
{
    JSON_EACH (each, json_array(pod, "spec.volumes")) {
        const char *claim = json_text(each.value, "persistentVolumeClaim.claimName");

        if (claim)
            add_mount(draft, claim)->claim = atom_printf("%s/%s", namespace, claim);
        else if (json_key(each.value, "ephemeral"))
            decode_ephemeral(each.value, namespace, pod_name, draft);
        else
            decode_disks(each.value, draft);
    }
}
