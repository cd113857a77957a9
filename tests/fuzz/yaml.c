/* One YAML text as a queue file, as Kueue's objects and as a kubeconfig. */
#include "config/yaml.h"

#include "config/kueue.h"
#include "config/queues.h"
#include "kube/client/credentials.h"
#include "queue/placement.h"
#include "tests/fuzz/fuzz.h"

static void try_queues(const char *text, size_t len, struct error *err)
{
    struct names warnings = {0};
    struct queue_config *config = queues_parse(text, len, &warnings, err);
    struct placement placement;

    if (accepted(config != NULL, err))
        placement_find(config, &(struct placement_request){.queue = "a", .namespace = "team"}, NULL,
                       NULL, &placement);
    queue_config_destroy(config);
    names_clear(&warnings);
}

static void try_kueue(const struct yaml_file *file, struct error *err)
{
    struct kueue_import *import = kueue_import_create();
    struct buffer out = {0};

    if (accepted(kueue_import_add(import, "input", file, err), err))
        accepted(kueue_import_write(import, &out, err), err);
    buffer_clear(&out);
    kueue_import_destroy(import);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *text = (const char *)data;
    struct error err = {0};
    struct yaml_file *file = yaml_parse(text, size, &err);

    if (!accepted(file != NULL, &err))
        return 0;
    try_queues(text, size, &err);
    try_kueue(file, &err);

    struct credentials *credentials = credentials_parse_untrusted(text, size, &err);

    if (accepted(credentials != NULL, &err))
        assert(!credentials->token_file && credentials->exec.argv.len == 0);
    credentials_destroy(credentials);
    yaml_destroy(file);
    return 0;
}
