/* member.c - connects to a member, and judges its health.
 *
 * A watch that has hung looks like a quiet cluster. So the hub renews a Lease on each member, and
 * trusts its view only while each renewal comes back through a watch. */
#include "base/buffer.h"
#include "base/duration.h"
#include "base/log.h"
#include "base/text.h"
#include "fleet/view.h"
#include "kube/client/credentials.h"
#include "kube/recorder.h"
#include "net/timestamp.h"

#define BEATS_PER_TIMEOUT 5
#define SLOW_MS (2 * SECOND_MS)
#define LEASE_NAME "muster-hub-%s"
#define LEASES "/apis/coordination.k8s.io/v1/namespaces/%s/leases"

static int64_t now_of(const struct fleet_member *member)
{
    return loop_now(member->fleet->loop);
}

static void set_health(struct fleet_member *member, enum member_health health, const char *problem)
{
    struct fleet *fleet = member->fleet;
    const struct event event = {
        .api_version = "v1",
        .kind = "Secret",
        .object = object_ref_of(member->secret),
        .warning = health == MEMBER_UNHEALTHY,
        .reason = health == MEMBER_READY ? "MemberReady" : "MemberUnhealthy",
    };
    bool is_news = health != member->health;

    error_set(&member->problem, "%s", problem);
    if (!is_news)
        return;
    member->health = health;
    member->health_since = now_of(member);
    hub_jobs_member_changed(fleet, member->name);
    if (health == MEMBER_READY) {
        log_info("member %s is ready", member->name);
        recorder_emit(fleet->recorder, &event, "Member %s is ready", member->name);
    } else if (health == MEMBER_UNHEALTHY) {
        log_warn("member %s is unhealthy: %s", member->name, problem);
        recorder_emit(fleet->recorder, &event, "Member %s is unhealthy: %s", member->name, problem);
    }
}

static void drop_view(struct fleet_member *member)
{
    kube_calls_cancel(&member->beats);
    informer_destroy(member->echoes);
    view_destroy(member->view);
    member->echoes = NULL;
    member->view = NULL;
    member->view_is_stale = false;
    member->confirmed_at = member->echo_owed_since = member->troubled_since = 0;
}

static void fail(struct fleet_member *member, const char *problem)
{
    set_health(member, MEMBER_UNHEALTHY, problem);
    drop_view(member);
}

static void fail_for_silence(struct fleet_member *member, const char *what)
{
    struct buffer text = {0};

    buffer_printf(&text, "%s for ", what);
    duration_format(&text, member->fleet->options.member_timeout);
    fail(member, buffer_text(&text));
    buffer_clear(&text);
}

static void on_echo(void *context, json_object *lease)
{
    struct fleet_member *member = context;

    /* What the first list shows says nothing about the watch. */
    if (!informer_is_synced(member->echoes))
        return;

    int64_t sent_at = timestamp_parse(json_text(lease, "spec.renewTime"), 0);

    member->confirmed_at = MAX(member->confirmed_at, MIN(sent_at, member->beat_at));
    member->echo_owed_since = member->confirmed_at < member->beat_at ? member->beat_at : 0;
}

static void build_view(struct fleet_member *member)
{
    char *path = xasprintf(LEASES, member->namespace);
    char *selector = xasprintf("metadata.name=" LEASE_NAME, member->fleet->id);

    member->echoes = informer_create(
        member->reader,
        &(struct informer_spec){
            .path = path, .field_selector = selector, .changed = on_echo, .context = member});
    member->view = view_create(member);
    member->echo_owed_since = now_of(member);
    free(selector);
    free(path);
}

static bool is_silent(const struct fleet_member *member)
{
    return now_of(member) > member->answered_at + member->fleet->options.member_timeout;
}

/* A refusal is final at once. Anything else may pass, until the time-out. */
static void take_failure(struct fleet_member *member, const struct kube_reply *reply)
{
    if (member->health != MEMBER_READY || reply->status == 401 || !kube_reply_is_transient(reply) ||
        is_silent(member))
        fail(member, reply->message);
}

static void on_beat(void *context, struct kube_reply *reply)
{
    struct fleet_member *member = context;

    if (reply->status == 409 || (reply->status == 404 && !member->lease_missing)) {
        member->lease_missing = reply->status == 404;
        member->probe_at = 0;
    } else if (!reply->ok) {
        take_failure(member, reply);
    } else {
        member->lease_missing = false;
        member->answered_at = now_of(member);
    }
}

static struct kube_request probe_request(struct fleet_member *member, kube_callback *done)
{
    member->probe_at = now_of(member) + member->fleet->options.member_timeout / BEATS_PER_TIMEOUT;
    return (struct kube_request){
        .priority = KUBE_PRIORITY_LEASE,
        .once = true,
        .timeout_ms = member->fleet->options.member_timeout,
        .done = done,
        .context = member,
        .owner = &member->beats,
    };
}

static void send_beat(struct fleet_member *member)
{
    struct kube_request request = probe_request(member, on_beat);
    const char *id = member->fleet->id;

    member->beat_at = MAX(now_of(member), member->beat_at + 1);
    if (!member->echo_owed_since)
        member->echo_owed_since = member->beat_at;
    request.body = JSON_OF("spec.holderIdentity", id, "spec.renewTime",
                           timestamp_format_micro(member->beat_at).text);
    if (member->lease_missing) {
        request.method = KUBE_POST;
        json_set_textf(request.body, "metadata.name", LEASE_NAME, id);
        kube_send(member->writer, &request, LEASES, member->namespace);
    } else {
        request.method = KUBE_MERGE_PATCH;
        kube_send(member->writer, &request, LEASES "/" LEASE_NAME, member->namespace, id);
    }
}

static bool check_identity(const struct fleet_member *member, const char *id, struct error *err)
{
    if (text_is_empty(id))
        return error_set(err, "its server does not answer as Kubernetes does");
    if (text_equal(id, member->fleet->id))
        return error_set(err, "its kubeconfig names the hub itself");
    STRMAP_EACH (each, &member->fleet->members) {
        const struct fleet_member *other = each.value;

        if (other != member && other->view && text_equal(other->id, id))
            return error_set(err, "its kubeconfig names the same cluster as member %s", each.key);
    }
    return true;
}

static void on_identity(void *context, struct kube_reply *reply)
{
    struct fleet_member *member = context;
    const char *id = reply->ok ? json_text(kube_reply_json(reply), "metadata.uid") : NULL;
    struct error err;

    if (!reply->ok) {
        take_failure(member, reply);
    } else if (!check_identity(member, id, &err)) {
        fail(member, err.text);
    } else {
        SET_FIELD(member->id, id);
        member->answered_at = now_of(member);
        member->probe_at = 0;
        build_view(member);
    }
}

static void probe(struct fleet_member *member)
{
    if (kube_calls_pending(&member->beats) > 0 || now_of(member) < member->probe_at)
        return;
    if (!member->view) {
        struct kube_request request = probe_request(member, on_identity);

        kube_send(member->writer, &request, "/api/v1/namespaces/kube-system");
    } else if (informer_is_synced(member->echoes)) {
        send_beat(member);
    }
}

bool member_confirm(struct fleet_member *member, int64_t time)
{
    if (member->confirmed_at < time && !member->echo_owed_since) {
        member->probe_at = 0;
        probe(member);
    }
    return member->confirmed_at >= time;
}

bool member_is_slow(const struct fleet_member *member)
{
    return member->echo_owed_since && now_of(member) > member->echo_owed_since + SLOW_MS;
}

void member_check(struct fleet_member *member)
{
    int64_t now = now_of(member);
    int64_t timeout = member->fleet->options.member_timeout;

    if (!member->writer)
        return;
    probe(member);
    if (!member->view)
        return;

    const char *problem = view_problem(member->view);

    if (!problem)
        problem = informer_problem(member->echoes);
    if (!problem || !member->troubled_since)
        member->troubled_since = problem ? now : 0;
    if (problem && now > member->troubled_since + timeout)
        fail(member, problem);
    else if (is_silent(member))
        fail_for_silence(member, "it has not answered");
    else if (member->view_is_stale ||
             (member->echo_owed_since && now > member->echo_owed_since + timeout))
        fail_for_silence(member, "its watches have been silent");
    else if (!problem && member->confirmed_at && view_is_loaded(member->view))
        set_health(member, MEMBER_READY, "");
}

static const char *refuse_write(void *context)
{
    (void)context;
    return "the hub only follows a member's pods";
}

static struct kube_client *open_client(struct loop *loop, const char *kubeconfig, struct error *err)
{
    struct credentials *credentials =
        credentials_parse_untrusted(kubeconfig, strlen(kubeconfig), err);

    if (!credentials)
        error_wrap(err, "its kubeconfig cannot be used");
    return credentials ? kube_client_create(loop, credentials) : NULL;
}

/* A hub that may not write to its own cluster has lost its Lease. */
static const char *guard_write(void *context)
{
    return kube_client_write_refusal(((const struct fleet *)context)->hub);
}

void member_connect(struct fleet_member *member, const char *kubeconfig, struct error *err)
{
    member_disconnect(member);
    member->writer = kubeconfig ? open_client(member->fleet->loop, kubeconfig, err) : NULL;
    if (!member->writer) {
        set_health(member, MEMBER_UNHEALTHY, err->text);
        return;
    }
    member->reader = open_client(member->fleet->loop, kubeconfig, err);
    kube_client_guard_writes(member->writer, guard_write, member->fleet);
    kube_client_guard_writes(member->reader, refuse_write, NULL);
    member->health_since = now_of(member);
    member->probe_at = 0;
}

void member_disconnect(struct fleet_member *member)
{
    set_health(member, MEMBER_CONNECTING, "");
    drop_view(member);
    LIST_EACH (borrower, &member->borrowers, struct fleet_borrower, link) {
        list_remove(&borrower->link);
        borrower->recall(borrower);
    }
    kube_client_destroy(member->writer);
    kube_client_destroy(member->reader);
    member->writer = member->reader = NULL;
}
