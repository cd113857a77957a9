/* ssh_key.h - the key pair with which an MPI launcher logs in to its workers. */
#ifndef MUSTER_KINDS_KUBEFLOW_SSH_KEY_H
#define MUSTER_KINDS_KUBEFLOW_SSH_KEY_H

#include "net/json.h"

/* Puts a new ECDSA pair in the Secret's `stringData`, as ssh-privatekey and ssh-publickey. */
bool ssh_key_add(json_object *secret, struct error *err);

#endif
