#!/bin/sh
# ccache runs this script with the preprocessor's command line, and looks for an object file by a hash of its output.
#
# So the output has to hold everything that the object file depends on. If the script fails, ccache only compiles.
# Whatever the script reads is also seen by the tracer, even when nothing is compiled afterwards.
set -eu

# Prints the size and time of each program or file that exists. These are used only after the preprocessor.
describe() {
    for file in "$@"; do
        if [ -e "$file" ]; then stat -L -c '%s %Y' "$file"; fi
    done
}

# Runs a step of nvcc's that preprocesses. That has to be gcc itself, since a wrapper may add any option unseen.
run_host_preprocessor() (
    eval "set -- $1"
    compiler=$(readlink -f "$(command -v "$1")")
    case ${compiler##*/} in
    *gcc | *gcc-[0-9]* | *[cg]++ | *[cg]++-[0-9]*) ;;
    *) exit 1 ;;
    esac
    if [ "$(head -c 2 "$compiler")" = '#!' ]; then exit 1; fi
    describe "$compiler"
    "$@" </dev/null
)

# `nvcc -E` leaves out the host's code under `#ifndef __CUDA_ARCH__`, and refuses several architectures. So this asks
# nvcc for all its steps, runs each one that preprocesses, and prints the others without their temporary names.
preprocess_cuda() {
    steps=$("$@" -c --dryrun 2>&1)
    case $steps in
    *-fprofile* | *coverage* | *-fplugin* | *-gsplit-dwarf* | *options-file* | *' @'*) exit 1 ;;  # these use more files
    *-specs* | *' -wrapper '* | *' -B'*) exit 1 ;;  # and these have the host's compiler take steps that are not shown
    *tmpxft_*' -E '* | *' -E '*tmpxft_*) ;;
    *) exit 1 ;;  # --keep asks for files that ccache would not give back
    esac

    while IFS= read -r step; do
        step=${step#'#$ '}
        case $step in
        PATH=*) PATH=${step#PATH=} ;;
        LD_LIBRARY_PATH=*) ;;
        CICC_PATH=*) describe "${step#*=}/cicc" ;;
        NVVMIR_LIBRARY_DIR=*) describe "${step#*=}"/*.bc ;;
        *' -E '*' -o "'*) run_host_preprocessor "${step% -o \"*}" ;;
        *) printf '%s\n' "$step" | sed -e 's/tmpxft_[0-9a-f_]*//g' -e 's/--orig_src_path_name "[^"]*"//' ;;
        esac
    done <<END
$steps
END
    for tool in cudafe++ cicc ptxas fatbinary; do describe "$(command -v "$tool" || :)"; done
}

# Take -E and `-o FILE` out of the command. Only some versions of ccache name a file, and the others read stdout.
output=
previous=
for word in "$@"; do
    shift
    if [ "$previous" = -o ]; then
        output=$word
    elif [ "$word" != -o ] && [ "$word" != -E ]; then
        set -- "$@" "$word"
    fi
    previous=$word
done
code=${output:-$(mktemp "$CCACHE_TEMPDIR/code.XXXXXX")}
if [ -z "$output" ]; then trap 'rm -f "$code"' EXIT; fi

steps=
{
    case $(readlink -f "$1") in
    */nvcc) preprocess_cuda "$@" ;;
    *) "$@" -E ;;
    esac
    describe "$(command -v as || :)"
    case "$* $steps" in *=native*) uname -n ;; esac  # that option means another processor on another machine
    echo "$SWEEPER_CCACHE_GENERATION"
} >"$code"

if grep -q -e '\.include[ \\]*"' "$code"; then exit 1; fi  # the assembler would read a further file
if [ -z "$output" ]; then cat "$code"; fi
