/* rig.h - a client, and a server whose every reply the test gives. */
#ifndef MUSTER_TESTS_UNIT_KUBE_RIG_H
#define MUSTER_TESTS_UNIT_KUBE_RIG_H

#include "base/buffer.h"
#include "kube/client/client.h"
#include "kube/watch/kind_watch.h"
#include "net/http_server.h"
#include "tests/unit/check.h"

#define WITH_RIG(test) cmocka_unit_test_setup_teardown(test, rig_set_up, rig_tear_down)

struct rig {
    struct loop *loop;
    struct http_server *server;
    struct kube_client *client;
    struct informer *informer;
    struct kind_watch *versions;
    VEC(struct http_exchange *) asked; /* and not yet taken by the test */
    struct buffer trace;
};

extern struct rig rig;

int rig_set_up(void **state);
int rig_tear_down(void **state);
struct http_exchange *next_request(void);
struct http_exchange *next_with(const char *name, const char *value);
void reply(struct http_exchange *exchange, int status, const char *quoted);
void reply_cut(struct http_exchange *exchange, const char *quoted);
void expect_trace(const char *want);

#endif
