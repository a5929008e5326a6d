# This script does what rank_wrapper.py does, for an image that may have no Python.
#
# Its first two arguments are the variables that may hold the rank, and the placeholder. The rest are the same.

sweeper_rank=0
for sweeper_name in $1; do
    if [ "${!sweeper_name+set}" ]; then
        sweeper_rank=${!sweeper_name}
        break
    fi
done

sweeper_profiler=()
if [ "$3" = all ] || [[ ,$3, == *,"$sweeper_rank",* ]]; then
    for sweeper_word in "${@:5:$4}"; do
        if [[ $sweeper_word == *"$2"* ]]; then
            sweeper_word=${sweeper_word%"$2"*}rank-$sweeper_rank${sweeper_word##*"$2"}
        fi
        sweeper_profiler+=("$sweeper_word")
    done
fi
exec "${sweeper_profiler[@]}" "${@:$4+5}"
