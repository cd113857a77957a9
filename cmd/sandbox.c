/* sandbox.c - `muster sandbox`, which hands over to the Python package in deploy/sandbox. */
#include <errno.h>
#include <libgen.h>
#include <string.h>
#include <unistd.h>

#include "cmd/commands.h"
#include "cmd/flags.h"

/* From the program's folder: in a build tree, then under an installed prefix. */
static const char *const package_places[] = {"deploy/sandbox", "../share/muster/sandbox"};

/* The caller frees the result, which is NULL if the package is in neither place. */
static char *find_package(const char *folder)
{
    for (size_t i = 0; i < ARRAY_LEN(package_places); i++) {
        char *path = xasprintf("%s/%s", folder, package_places[i]);
        char *resolved = realpath(path, NULL);

        free(path);
        if (resolved)
            return resolved;
    }
    return NULL;
}

/* Returns only if Python cannot be started. */
static void run_package(char *package, int argc, char **argv)
{
    char **words = xcalloc(argc + 3, sizeof(*words));

    words[0] = "python3";
    words[1] = "-B"; /* leaves no byte code in an installed prefix */
    words[2] = package;
    memcpy(words + 3, argv + 1, (argc - 1) * sizeof(*words));
    execvp(words[0], words);
    command_fail("the sandbox needs Python 3.11 or later: python3: %s", strerror(errno));
    free(words);
}

int cmd_sandbox(int argc, char **argv)
{
    char *program = realpath("/proc/self/exe", NULL);

    if (!program)
        return command_fail("cannot tell where muster is installed: %s", strerror(errno));
    setenv("MUSTER_BINARY", program, 1);

    const char *folder = dirname(program);
    char *package = find_package(folder);

    if (package)
        run_package(package, argc, argv);
    else
        command_fail("the sandbox's files are not in %s/%s", folder, package_places[1]);
    free(package);
    free(program);
    return EXIT_FAILURE;
}
