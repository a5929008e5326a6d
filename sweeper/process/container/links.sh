# This script prints where some absolute paths lead, for links.py. Each answer is ended by a zero byte.

for path in "$@"; do
    if [ -L "$path" ] && real=$(readlink -f "$path"); then
        printf '%s\0' "$real"
    elif cd -P "$path"; then
        printf '%s\0' "$PWD"
    elif cd -P "${path%/*}/"; then
        printf '%s\0' "${PWD%/}/${path##*/}"
    else
        printf '%s\0' "$path"
    fi
done 2>/dev/null
