/* tls_files.c - reads a server's certificate files, and again every few seconds for a renewal. */
#include "net/tls_files.h"

#include "base/buffer.h"
#include "base/duration.h"
#include "base/error.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"

#define PEM_BYTES_MAX ((size_t)4 << 20)
#define RECHECK_MS (5 * SECOND_MS)

static bool read_pem(const char *path, const char **pem, struct error *err)
{
    struct buffer content = {0};

    if (!path)
        return true;
    if (!file_read(path, PEM_BYTES_MAX, &content, err))
        return false;
    *pem = buffer_take(&content);
    return true;
}

static bool read_all(const struct tls_options *paths, struct tls_options *pem, struct error *err)
{
    return read_pem(paths->certificate, &pem->certificate, err) &&
           read_pem(paths->key, &pem->key, err) && read_pem(paths->client_ca, &pem->client_ca, err);
}

static void recheck(void *context)
{
    struct tls_files *files = context;
    struct tls_options pem = {0};
    struct error err;

    timer_after(&files->recheck, RECHECK_MS);
    if (!read_all(&files->paths, &pem, NULL) ||
        (text_equal(pem.certificate, files->pem.certificate) &&
         text_equal(pem.key, files->pem.key) && text_equal(pem.client_ca, files->pem.client_ca))) {
        tls_options_clear(&pem);
        return;
    }
    tls_options_clear(&files->pem);
    files->pem = pem;
    if (http_server_renew(files->server, &pem, &err))
        log_info("loaded the certificate %s again", files->paths.certificate);
    else
        log_warn("%s: %s; keeping the old certificate", files->paths.certificate, err.text);
}

struct http_server *tls_files_serve(struct tls_files *files, const struct tls_options *paths,
                                    struct loop *loop, const struct http_server_options *options,
                                    struct error *err)
{
    struct http_server_options secured = *options;

    files->paths = *paths;
    if (!read_all(paths, &files->pem, err))
        return NULL;
    secured.tls = files->pem;
    files->server = http_server_create(loop, &secured, err);
    timer_init(&files->recheck, loop, recheck, files);
    if (files->server && paths->certificate)
        timer_after(&files->recheck, RECHECK_MS);
    return files->server;
}

void tls_files_clear(struct tls_files *files)
{
    timer_stop(&files->recheck);
    tls_options_clear(&files->pem);
}
