/* keygen.c - `muster keygen`: keys with which kube-scheduler and the extender know each other. */
#include <errno.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>

#include "base/duration.h"
#include "base/error.h"
#include "cmd/commands.h"
#include "cmd/flags.h"
#include "extender/extender.h"
#include "net/certificate.h"

static bool write_part(const char *folder, json_object *data, const char *name, struct error *err)
{
    char *path = xasprintf("%s/%s", folder, name);
    char *pem = secret_value(data, name);
    FILE *file = fopen(path, "w");
    bool written = file && fputs(pem, file) != EOF;

    if ((file && fclose(file) == EOF) || !written)
        written = error_set(err, "cannot write %s: %s", path, strerror(errno));
    free(pem);
    free(path);
    return written;
}

int cmd_keygen(int argc, char **argv)
{
    const struct usage usage = {
        .synopsis = "keygen DIRECTORY",
        .about =
            "Writes ca.crt, tls.crt and tls.key, for mutual TLS between kube-scheduler and the\n"
            "extender. The certificate is for the name " EXTENDER_HOST ", and lasts ten years.\n"
            "The authority's key is thrown away, so it signs nothing else.",
        .examples = "  muster keygen /etc/muster/extender\n",
        .min_args = 1,
        .max_args = 1,
    };
    const struct certificate_spec spec = {EXTENDER_HOST, {EXTENDER_HOST}, true, 10 * YEAR_MS};
    struct error err;

    flags_parse(&usage, argc, argv);
    umask(S_IRWXG | S_IRWXO);

    json_object *data = certificate_issue(NULL, &spec, time(NULL) * SECOND_MS, &err);
    bool ok = data && write_part(argv[1], data, "ca.crt", &err) &&
              write_part(argv[1], data, "tls.crt", &err) &&
              write_part(argv[1], data, "tls.key", &err);

    json_free(data);
    return ok ? EXIT_SUCCESS : command_fail("%s", err.text);
}
