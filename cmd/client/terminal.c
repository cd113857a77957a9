#include "cmd/client/terminal.h"

#include <ctype.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include "base/utf8.h"

#define CHARACTER_MAX 4
#define COLOUR_CODE_MAX 64

static bool is_control(uint32_t code)
{
    return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
           (code >= 0x2066 && code <= 0x2069);
}

/* Appends the first character, and returns how many bytes that took. */
static size_t escape_one(struct buffer *out, const char *bytes)
{
    uint32_t code;
    size_t size = utf8_decode(bytes, &code);

    if (size == 0)
        buffer_printf(out, "\\x%02x", (unsigned char)bytes[0]);
    else if (code == '\n')
        buffer_puts(out, "\\n");
    else if (is_control(code))
        buffer_printf(out, code > 0xff ? "\\u%04x" : "\\x%02x", code);
    else
        buffer_append(out, bytes, size);
    return MAX(size, 1);
}

void terminal_escape(struct buffer *out, const char *text)
{
    while (*text)
        text += escape_one(out, text);
}

static void put_line(FILE *out, const char *text)
{
    struct buffer line = {0};

    terminal_escape(&line, text);
    fprintf(out, "%s\n", buffer_text(&line));
    buffer_clear(&line);
}

void terminal_line(const char *format, ...)
{
    DECLARE_FORMATTED(text, format);

    put_line(stdout, text);
    free(text);
}

void terminal_note(const char *format, ...)
{
    DECLARE_FORMATTED(text, format);

    put_line(stderr, text);
    free(text);
}

void terminal_json(json_object *value)
{
    int style = JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE;
    size_t len;
    const char *text = json_object_to_json_string_length(value, style, &len);

    for (size_t at = 0; at < len;) {
        uint32_t code;
        size_t size = utf8_decode(text + at, &code);

        if (size == 0 || (is_control(code) && code != '\n'))
            printf("\\u%04x", size ? code : 0xfffd);
        else
            fwrite(text + at, 1, size, stdout);
        at += MAX(size, 1);
    }
    putchar('\n');
}

/* Whether every reader of YAML takes it for this text without quotes. */
static bool is_plain(const char *text)
{
    static const char *const words[] = {"y",   "n",    "yes",   "no",  "on",
                                        "off", "true", "false", "null"};

    for (size_t i = 0; i < ARRAY_LEN(words); i++) {
        if (strcasecmp(text, words[i]) == 0)
            return false;
    }
    for (const char *c = text; *c; c++) {
        if (!isalnum((unsigned char)*c) && !strchr("/._-", *c))
            return false;
    }
    return isalpha((unsigned char)*text) || *text == '/';
}

static void print_key(const char *key)
{
    struct buffer quoted = {0};

    json_write_text(&quoted, key);
    printf("%s:", is_plain(key) ? key : quoted.data);
    buffer_clear(&quoted);
}

/* The first line's indent has been printed. */
static void print_yaml(json_object *value, int indent)
{
    int pad = 0;

    JSON_EACH_KEY (each, json_map(value, "")) {
        printf("%*s", pad, "");
        print_key(each.key);
        if (json_len(each.value) > 0)
            printf("\n%*s", indent + 2, "");
        else
            putchar(' ');
        print_yaml(each.value, indent + 2);
        pad = indent;
    }
    JSON_EACH (each, json_array(value, "")) {
        printf("%*s- ", pad, "");
        print_yaml(each.value, indent + 2);
        pad = indent;
    }
    if (is_plain(json_text_or_empty(value, "")))
        puts(json_text(value, ""));
    else if (json_len(value) == 0)
        terminal_json(value);
}

void terminal_yaml(json_object *map)
{
    print_yaml(map, 0);
}

void terminal_flush(void)
{
    if (fflush(stdout) == EOF || ferror(stdout)) {
        signal(SIGPIPE, SIG_DFL);
        raise(SIGPIPE);
    }
}

/* How much of `text`, which starts with an escape, fits ESC [ digits, short of the closing m. */
static size_t colour_prefix(const char *text)
{
    return text[1] == '[' ? 2 + MIN(strspn(text + 2, "0123456789;"), COLOUR_CODE_MAX) : 1;
}

static bool is_unfinished(const char *text, size_t len)
{
    uint32_t code;

    if (text[0] == '\x1b')
        return colour_prefix(text) == len;
    return (unsigned char)text[0] >= 0xc0 && len < CHARACTER_MAX && !utf8_decode(text, &code);
}

void terminal_print_log(struct buffer *held, const char *bytes, size_t len)
{
    struct buffer text = {0};

    terminal_escape_log(&text, held, bytes, len);
    fwrite(buffer_text(&text), 1, text.len, stdout);
    buffer_clear(&text);
    terminal_flush();
}

void terminal_escape_log(struct buffer *out, struct buffer *held, const char *bytes, size_t len)
{
    size_t at = 0;

    buffer_append(held, bytes, len);
    while (at < held->len && (len == 0 || !is_unfinished(held->data + at, held->len - at))) {
        const char *next = held->data + at;

        if (*next == '\x1b' && next[1] == '[' && next[colour_prefix(next)] == 'm') {
            at += colour_prefix(next) + 1;
        } else if (*next == '\n' || *next == '\r' || *next == '\t') {
            buffer_append(out, next, 1);
            at++;
        } else {
            at += escape_one(out, next);
        }
    }
    buffer_consume(held, at);
}
