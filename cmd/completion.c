/* completion.c - shell completion. The scripts call `muster __complete WORDS...`, which answers as
 * kubectl expects of a plugin: a candidate per line, then a colon and a number. */
#include <stdio.h>
#include <unistd.h>

#include "base/text.h"
#include "base/vec.h"
#include "cmd/commands.h"
#include "cmd/flags.h"

#define OFFER_FILES ":0"
#define NO_FILES ":4"

static const char bash_script[] =
    "_muster() {\n"
    "    local lines\n"
    "    mapfile -t lines < <(\"$1\" __complete \"${COMP_WORDS[@]:1:COMP_CWORD}\" 2>/dev/null)\n"
    "    ((${#lines[@]})) || return\n"
    "    [[ ${lines[-1]} != " OFFER_FILES " ]] || compopt -o default 2>/dev/null\n"
    "    unset 'lines[-1]'\n"
    "    COMPREPLY=(\"${lines[@]}\")\n"
    "}\n"
    "complete -F _muster muster kubectl-muster\n";

static const char zsh_script[] =
    "#compdef muster kubectl-muster\n"
    "_muster() {\n"
    "    local -a lines\n"
    "    lines=(\"${(@f)$(${words[1]} __complete \"${(@)words[2,CURRENT]}\" 2>/dev/null)}\")\n"
    "    if [[ ${lines[-1]} == " OFFER_FILES
    " ]]; then _files; else compadd -- ${lines[1,-2]}; fi\n"
    "}\n"
    "# In a file on fpath, this text is itself the first call.\n"
    "if [[ ${funcstack[1]} == _muster ]]; then _muster; else compdef _muster muster "
    "kubectl-muster; fi\n";

static const char fish_script[] =
    "function __muster_complete\n"
    "    set -l words (commandline -opc)\n"
    "    set -l word (commandline -ct)\n"
    "    set -l lines ($words[1] __complete $words[2..] \"$word\" 2>/dev/null)\n"
    "    if test \"$lines[-1]\" = " OFFER_FILES "\n"
    "        __fish_complete_path \"$word\"\n"
    "    else\n"
    "        string match -v ':*' -- $lines\n"
    "    end\n"
    "end\n"
    "complete -c muster -c kubectl-muster -f -a '(__muster_complete)'\n";

int cmd_completion(int argc, char **argv)
{
    const struct usage usage = {
        .synopsis = "completion bash|zsh|fish",
        .about = "Prints a script that completes commands, flags, jobs, pods and queues.",
        .examples = "  source <(muster completion bash)\n"
                    "  muster completion fish > ~/.config/fish/completions/muster.fish\n",
        .min_args = 1,
        .max_args = 1,
    };

    flags_parse(&usage, argc, argv);

    const char *script = text_equal(argv[1], "bash")   ? bash_script
                         : text_equal(argv[1], "zsh")  ? zsh_script
                         : text_equal(argv[1], "fish") ? fish_script
                                                       : NULL;

    if (!script) {
        command_fail("the shell \"%s\" is not bash, zsh or fish", argv[1]);
        return EXIT_USAGE;
    }
    fputs(script, stdout);
    return EXIT_SUCCESS;
}

/* What has been typed. It is here because flags_inspector takes no context. */
static struct {
    const struct command *commands;
    size_t command_count;
    const char *command;
    char **words; /* without the one being completed */
    int count;
    const char *partial;
} typed;

static void offer(const char *candidate)
{
    /* A shell puts the candidate on the command line as it is. */
    static const char safe[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./";

    if (text_starts_with(candidate, typed.partial) && !candidate[strspn(candidate, safe)])
        puts(candidate);
}

static void offer_words(const char *const *words)
{
    for (; *words; words++)
        offer(*words);
}

static const struct command *command_named(const char *name)
{
    for (size_t i = 0; i < typed.command_count; i++) {
        if (text_equal(typed.commands[i].name, name))
            return &typed.commands[i];
    }
    return NULL;
}

static bool is_one_of(const char *word, const char *const *choices)
{
    while (*choices && !text_equal(word, *choices))
        choices++;
    return *choices != NULL;
}

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define IS_ONE_OF(word, ...) is_one_of(word, WORDS(__VA_ARGS__))

/* Runs `muster LISTER -o name` against the same cluster, and offers what it prints. */
static void offer_listed(char *lister)
{
    VEC(char *) argv = {0};
    FILE *names = tmpfile();
    int output = dup(STDOUT_FILENO);
    char line[512];

    if (!names || output < 0)
        exit(EXIT_FAILURE);
    VEC_PUSH(&argv, lister);
    VEC_PUSH(&argv, "--output=name");
    VEC_PUSH(&argv, "--request-timeout=2s");
    for (int i = 0; i + 1 < typed.count; i++) {
        const char *word = typed.words[i];

        if (IS_ONE_OF(word, "--kubeconfig", "--context", "--server", "--service", "--token") ||
            (IS_ONE_OF(word, "-n", "--namespace") && !text_equal(lister, "queues")) ||
            (IS_ONE_OF(word, "-j", "--job") && text_equal(lister, "pods"))) {
            VEC_PUSH(&argv, typed.words[i]);
            VEC_PUSH(&argv, typed.words[++i]);
        }
    }
    flags_inspector = NULL;
    dup2(fileno(names), STDOUT_FILENO);
    command_named(lister)->run((int)argv.len, argv.items);
    dup2(output, STDOUT_FILENO);
    for (fseek(names, 0, SEEK_SET); fgets(line, sizeof(line), names);) {
        line[strcspn(line, "\n")] = '\0';
        offer(line + (text_starts_with(line, "pod/") ? strlen("pod/") : 0));
    }
    fclose(names);
    close(output);
    VEC_CLEAR(&argv);
}

/* Each returns whether to offer files as well. */

static bool offer_value(const struct flag *flag)
{
    if (IS_ONE_OF(flag->name, "job", "after"))
        offer_listed("jobs");
    else if (text_equal(flag->name, "queue"))
        offer_listed("queues");
    else if (text_equal(flag->name, "by"))
        offer_words(WORDS("queue", "user", "namespace", "product"));
    else if (text_equal(flag->name, "output") && strstr(flag->help, "csv"))
        offer_words(WORDS("json", "csv"));
    else if (text_equal(flag->name, "output"))
        offer_words(strstr(flag->help, "name") ? WORDS("json", "wide", "name") : WORDS("json"));
    else if (text_equal(flag->name, "state"))
        offer_words(WORDS("waiting", "launching", "running", "suspended", "succeeded", "failed"));
    else if (text_equal(flag->name, "submit-unit"))
        offer_words(WORDS("seconds", "days"));
    else if (text_equal(flag->value, "WHICH"))
        offer_words(WORDS("any", "free", "used", "none"));
    return IS_ONE_OF(flag->value, "FILE", "DIR");
}

static bool offer_argument(const struct usage *usage)
{
    if (IS_ONE_OF(typed.command, "why", "pods", "cancel", "hold", "release", "top"))
        offer_listed("jobs");
    else if (text_equal(typed.command, "logs"))
        offer_listed("pods");
    else if (text_equal(typed.command, "queues"))
        offer_listed("queues");
    else if (text_equal(typed.command, "completion"))
        offer_words(WORDS("bash", "zsh", "fish"));
    return usage->max_args != 0 && strstr(usage->synopsis, "FILE");
}

static bool offer_for(const struct usage *usage)
{
    const char *before = typed.words[typed.count - 1];

    /* What follows is the job's own command. */
    for (int i = 0; i < typed.count; i++) {
        if (text_equal(typed.words[i], "--"))
            return true;
    }
    for (const struct flag *flag = usage->flags; flag && flag->name; flag++) {
        bool named = (text_starts_with(before, "--") && text_equal(before + 2, flag->name)) ||
                     (flag->letter && text_equal(before, (char[]){'-', flag->letter, '\0'}));

        if (named && flag->value)
            return offer_value(flag);
    }
    if (typed.partial[0] != '-')
        return offer_argument(usage);
    for (const struct flag *flag = usage->flags; flag && flag->name; flag++) {
        char *word = xasprintf("--%s", flag->name);

        offer(word);
        free(word);
    }
    offer("--help");
    return false;
}

static void inspect(const struct usage *usage)
{
    puts(offer_for(usage) ? OFFER_FILES : NO_FILES);
}

int complete_words(const struct command *commands, size_t count, int word_count, char **words)
{
    typed.commands = commands;
    typed.command_count = count;
    typed.words = words;
    typed.count = MAX(word_count - 1, 0);
    typed.partial = word_count > 0 ? words[word_count - 1] : "";

    int at = flags_first_argument(typed.count, words);
    const struct command *command = at < typed.count ? command_named(words[at]) : NULL;

    if (at == typed.count || text_equal(words[at], "help")) {
        for (size_t i = 0; i < count; i++)
            offer(commands[i].name);
    } else if (text_equal(words[at], "sandbox")) {
        offer_words(WORDS("up", "down", "status", "restart", "demo"));
    } else if (command) {
        typed.command = command->name;
        flags_inspector = inspect;
        return command->run(2, (char *[]){words[at], "--help", NULL});
    }
    puts(NO_FILES);
    return EXIT_SUCCESS;
}
