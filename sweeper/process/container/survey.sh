# This script prints what an image has, one fact to a line, for survey.py. It needs nothing but a shell.
#
# Its arguments are the tracer's library (or nothing), and the names of the programs to look for.

tracer=$1
shift

for name in PATH LD_LIBRARY_PATH LD_PRELOAD ASAN_OPTIONS NVCC_APPEND_FLAGS LIBRARY_PATH PYTHONPATH; do
    eval "value=\$$name"
    if [ "$value" ]; then printf 'variable %s %s\n' "$name" "$value"; fi
done

for folder in /*; do
    for entry in "$folder"/*; do
        if [ -e "$entry" ]; then printf 'folder %s\n' "$folder"; fi
        break
    done
done

for name in "$@"; do
    path=$(command -v "$name")
    for folder in /usr/local/cuda/bin /opt/nvidia/nsight-compute/* /opt/nvidia/nsight-systems*/*/bin; do
        if [ -z "$path" ] && [ -x "$folder/$name" ]; then path=$folder/$name; fi
    done
    if [ "$path" ]; then printf 'program %s %s\n' "$name" "$path"; fi
done

if [ -x /bin/bash ]; then
    echo bash
    /bin/bash -c 'echo "clock $EPOCHREALTIME"'
fi
echo "clock ${EPOCHREALTIME:-$(date +%s.%N 2>/dev/null)}"

for loader in /lib64/ld-linux-x86-64.so.2 /lib/ld-linux-aarch64.so.1; do
    if [ "$tracer" ] && "$loader" --list "$tracer" >/dev/null 2>&1; then echo tracer; fi
done
