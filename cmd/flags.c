#include "cmd/flags.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/buffer.h"
#include "base/duration.h"
#include "base/error.h"
#include "base/text.h"
#include "base/vec.h"

#define HELP_COLUMN 32

/* getopt_long() reports a flag without a letter as this plus its index. */
#define FIRST_LONG_CODE 256

void (*flags_inspector)(const struct usage *usage);

PRINTF_LIKE(2, 0) static void print_message(const char *prefix, const char *format, va_list args)
{
    struct buffer line = {0};
    char *message = xvasprintf(format, args);

    buffer_puts_visible(&line, message);
    fprintf(stderr, "muster: %s%s\n", prefix, buffer_text(&line));
    buffer_clear(&line);
    free(message);
}

int command_fail(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    print_message("", format, args);
    va_end(args);
    return EXIT_FAILURE;
}

void command_warn(const char *format, ...)
{
    va_list args;

    va_start(args, format);
    print_message("warning: ", format, args);
    va_end(args);
}

static void print_flag(const struct flag *flag)
{
    struct buffer initial = {0};
    int width = flag->letter ? printf("  -%c, ", flag->letter) : printf("      ");

    width += printf("--%s%s%s", flag->name, flag->value ? " " : "", flag->value ? flag->value : "");
    if (width > HELP_COLUMN - 2) {
        putchar('\n');
        width = 0;
    }
    printf("%*s%s", HELP_COLUMN - width, "", flag->help);

    if (flag->text && *flag->text)
        buffer_puts(&initial, *flag->text);
    else if (flag->number && *flag->number)
        buffer_printf(&initial, "%" PRId64, *flag->number);
    else if (flag->duration_ms && *flag->duration_ms)
        duration_format(&initial, *flag->duration_ms);
    else if (flag->toggle && *flag->toggle)
        buffer_puts(&initial, "true");
    if (initial.len > 0)
        printf(" (default %s)", initial.data);
    putchar('\n');
    buffer_clear(&initial);
}

static void print_help(const struct usage *usage)
{
    printf("%s\n\nUsage: muster %s\n\nFlags:\n", usage->about, usage->synopsis);
    for (const struct flag *flag = usage->flags; flag && flag->name; flag++)
        print_flag(flag);
    print_flag(&(struct flag){.name = "help", .letter = 'h', .help = "Show this help"});
    if (usage->examples)
        printf("\nExamples:\n%s%s", usage->examples,
               text_ends_with(usage->examples, "\n") ? "" : "\n");
}

static bool set_flag(const struct flag *flag, const char *value, struct error *err)
{
    if (flag->text)
        *flag->text = value;
    if (flag->values)
        VEC_PUSH(flag->values, value);
    if (flag->number && !text_to_int(value, flag->number))
        return error_set(err, "--%s: \"%s\" is not a whole number", flag->name, value);
    if (flag->duration_ms && !duration_parse(value, flag->duration_ms, err))
        return error_wrap(err, "--%s", flag->name);
    if (flag->toggle) {
        *flag->toggle = !value || text_equal(value, "true");
        if (!*flag->toggle && !text_equal(value, "false"))
            return error_set(err, "--%s: \"%s\" is neither true nor false", flag->name, value);
    }
    return true;
}

static int code_of(const struct usage *usage, const struct flag *flag)
{
    return flag->letter ? flag->letter : FIRST_LONG_CODE + (int)(flag - usage->flags);
}

static bool take_option(const struct usage *usage, int code, const char *word, struct error *err)
{
    if (code == ':')
        return error_set(err, "%s needs a value", word);
    /* kubectl takes -o=json. */
    if (optarg && strlen(word) > 2 && optarg == word + 2 && *optarg == '=')
        optarg++;
    for (const struct flag *flag = usage->flags; flag && flag->name; flag++) {
        if (code == code_of(usage, flag))
            return set_flag(flag, optarg, err);
    }
    if (optopt > 0 && optopt < FIRST_LONG_CODE)
        return error_set(err, "unknown flag -%c", optopt);
    return error_set(err, "unknown flag %s", word);
}

/* Stops early at a mistake, returning false, or at --help. */
static bool read_options(const struct usage *usage, int argc, char **argv, bool *help,
                         struct error *err)
{
    VEC(struct option) options = {0};
    struct buffer letters = {0};
    bool ok = true;
    int code;

    buffer_puts(&letters, ":h");
    VEC_PUSH(&options, (struct option){"help", no_argument, NULL, 'h'});
    for (const struct flag *flag = usage->flags; flag && flag->name; flag++) {
        int argument = flag->toggle ? optional_argument : required_argument;

        VEC_PUSH(&options, (struct option){flag->name, argument, NULL, code_of(usage, flag)});
        if (flag->letter)
            buffer_printf(&letters, "%c%s", flag->letter, flag->toggle ? "" : ":");
    }
    VEC_ADD(&options);

    optind = 0;
    while (ok && !*help &&
           (code = getopt_long(argc, argv, letters.data, options.items, NULL)) != -1) {
        *help = code == 'h';
        ok = *help || take_option(usage, code, argv[optind - 1], err);
    }
    VEC_CLEAR(&options);
    buffer_clear(&letters);
    return ok;
}

int flags_first_argument(int count, char **words)
{
    int at = 0;

    while (at < count && words[at][0] == '-') {
        const char *word = words[at];
        bool alone = text_equal(word, "-A") || text_equal(word, "--all-namespaces") ||
                     strchr(word, '=') || (strlen(word) > 2 && word[1] != '-');

        at += alone ? 1 : 2;
    }
    return MIN(at, count);
}

int flags_parse(const struct usage *usage, int argc, char **argv)
{
    if (flags_inspector) {
        flags_inspector(usage);
        exit(EXIT_SUCCESS);
    }

    struct error err;
    bool help = false;
    bool ok = read_options(usage, argc, argv, &help, &err);
    int count = argc - optind;

    if (help) {
        print_help(usage);
        exit(EXIT_SUCCESS);
    }
    if (ok && count < usage->min_args)
        ok = error_set(&err, "an argument is missing");
    if (ok && usage->max_args >= 0 && count > usage->max_args)
        ok = error_set(&err, "unexpected argument \"%s\"", argv[optind + usage->max_args]);
    if (!ok) {
        command_fail("%s", err.text);
        fprintf(stderr, "Usage: muster %s\nRun 'muster %s --help' for more.\n", usage->synopsis,
                argv[0]);
        exit(EXIT_USAGE);
    }
    memmove(argv + 1, argv + optind, (size_t)count * sizeof(*argv));
    return count;
}
