// This library is preloaded into a build. When nvcc or gcc is started to compile a source, ccache takes its place.
//
// Real Makefiles name nvcc by its full path, and find the toolkit from where nvcc is. So nothing that is put on PATH
// would reach all of them, and it would mislead some.

#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <unistd.h>

#define CCACHE_VARIABLE "SWEEPER_CCACHE"  // holds the path of ccache, as in compiler_cache.py

// These are names of real programs, after links. A script is not among them, since it may add any option unseen.
static const char* const HOST_COMPILERS[] = {"*gcc", "*gcc-[0-9]*", "*[cg]++", "*[cg]++-[0-9]*", NULL};
static const char* const HOST_SOURCES[] = {"*.c", "*.cc", "*.cpp", "*.cxx", NULL};
static const char* const CUDA_SOURCES[] = {"*.cu", "cu", "-x=cu", "--x=cu", NULL};  // "cu" is the word after -x
static const char* const ONLY_COMPILE[] = {"-c", "-dc", "--compile", "--device-c", NULL};
static const char* const NVCCS_OWN_FILES[] = {"*tmpxft_*", NULL};  // each has a new name, so none would be found again

static int matches(const char* word, const char* const* patterns) {
    for (; *patterns; patterns++)
        if (fnmatch(*patterns, word, 0) == 0) return 1;
    return 0;
}

static int has_argument(char* const* arguments, const char* const* patterns) {
    for (arguments++; *arguments; arguments++)
        if (matches(*arguments, patterns)) return 1;
    return 0;
}

// Returns whether this process is about to make an object file. nvcc hands sources that are not CUDA's to gcc.
static int is_compiling(char* const* arguments) {
    char program[4096];
    if (!has_argument(arguments, ONLY_COMPILE)) return 0;
    ssize_t length = readlink("/proc/self/exe", program, sizeof program - 1);
    if (length <= 0) return 0;
    program[length] = 0;
    const char* name = strrchr(program, '/') + 1;
    if (strcmp(name, "nvcc") == 0) return has_argument(arguments, CUDA_SOURCES);
    return matches(name, HOST_COMPILERS) && has_argument(arguments, HOST_SOURCES) &&
           !has_argument(arguments, NVCCS_OWN_FILES);
}

// glibc gives a constructor the arguments of main. ccache sets CCACHE_DISABLE for the compilers that it starts.
__attribute__((constructor)) static void start(int count, char** arguments) {
    if (count < 2 || !is_compiling(arguments)) return;
    char* ccache = getenv(CCACHE_VARIABLE);
    if (!ccache || getenv("CCACHE_DISABLE")) return;

    char* command[count + 2];
    command[0] = ccache;
    command[1] = (char*)getauxval(AT_EXECFN);
    for (int index = 1; index <= count; index++) command[index + 1] = arguments[index];
    unsetenv(CCACHE_VARIABLE);
    execv(ccache, command);  // if that fails, the compiler just goes on
}
