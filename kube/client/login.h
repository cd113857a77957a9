/* login.h - keeps credentials fresh: reads the token file again, and runs the exec plugin. */
#ifndef MUSTER_KUBE_CLIENT_LOGIN_H
#define MUSTER_KUBE_CLIENT_LOGIN_H

#include "base/error.h"
#include "kube/client/credentials.h"
#include "net/loop.h"

struct login {
    struct credentials *credentials;
    struct task *on_change; /* scheduled when a run of the plugin ends */
    int64_t renewed_at;
    int64_t stale_at;
    struct child *plugin;
    struct error problem; /* why the plugin's last run failed, or "" */
};

/* Takes over `credentials`. */
void login_init(struct login *login, struct credentials *credentials, struct task *on_change);
void login_clear(struct login *login);

enum login_state {
    LOGIN_READY,
    LOGIN_PENDING,
    LOGIN_FAILED, /* for now: see `problem` */
};

/* Renews the credentials if they are stale. */
enum login_state login_check(struct login *login);

/* The server refused a request sent at `sent_at`. Returns whether another try may do better. */
bool login_refused(struct login *login, int64_t sent_at);

#endif
