/* scanner.h - splits an expression into tokens. */
#ifndef MUSTER_CEL_SCANNER_H
#define MUSTER_CEL_SCANNER_H

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"

struct error;

enum token_kind {
    TOKEN_END,
    TOKEN_SYMBOL, /* punctuation, or `in` */
    TOKEN_NAME,
    TOKEN_INT,
    TOKEN_STRING,
};

/* Set `at` to the text, and clear `text` when done. */
struct cel_scanner {
    const char *at; /* just after the current token */
    enum token_kind kind;
    struct buffer text; /* a string's content, or any other token's spelling */
    uint64_t number;    /* of an int, whose sign is a token of its own */
};

/* Moves to the next token. */
bool cel_scan(struct cel_scanner *scanner, struct error *why);

#endif
