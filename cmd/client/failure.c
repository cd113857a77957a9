#include "cmd/client/failure.h"

#include <stdio.h>

#include "cmd/client/lookup.h"
#include "cmd/client/terminal.h"

#define TAIL_LINES "10"
#define TAIL_BYTES "65536"

static void keep_piece(void *log, const char *bytes, size_t len)
{
    buffer_append(log, bytes, len);
}

static bool read_tail(struct client *client, json_object *job, bool previous, struct buffer *log)
{
    struct buffer path = {0};
    enum client_peer peer = lookup_add_pods_path(&path, job, json_text_or_empty(job, "namespace"));

    path_add_segment(&path, json_text(job, "failure.pod"));
    path_add_segment(&path, "log");
    path_add_query(&path, "container", json_text(job, "failure.container"));
    path_add_query(&path, "previous", previous ? "true" : NULL);
    path_add_query(&path, "tailLines", TAIL_LINES);
    path_add_query(&path, "limitBytes", TAIL_BYTES);

    json_object *ended = client_send(
        client, &(struct client_request){
                    .peer = peer, .path = path.data, .data = keep_piece, .context = log});
    bool ok = ended != NULL;

    json_free(ended);
    buffer_clear(&path);
    return ok;
}

static void print_escaped(const struct buffer *log)
{
    struct buffer text = {0};
    struct buffer held = {0};

    terminal_escape_log(&text, &held, log->data, log->len);
    terminal_escape_log(&text, &held, "", 0);
    fputs(buffer_text(&text), stdout);
    if (text.len && text.data[text.len - 1] != '\n')
        putchar('\n');
    buffer_clear(&held);
    buffer_clear(&text);
}

void failure_print_log(struct client *client, json_object *job)
{
    const char *pod = json_text(job, "failure.pod");
    struct buffer log = {0};

    if (!pod)
        return;

    bool ok = (json_flag(job, "failure.restarted", false) && read_tail(client, job, true, &log)) ||
              read_tail(client, job, false, &log);

    terminal_line("%s", "");
    if (!ok) {
        terminal_line("The log of %s cannot be read: %s", pod, client->problem.text);
    } else if (!log.len) {
        terminal_line("The log of %s is empty.", pod);
    } else {
        terminal_line("The log of %s ends with:", pod);
        print_escaped(&log);
    }
    buffer_clear(&log);
}
