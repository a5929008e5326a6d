# This script runs on a host, in bash if it has one and else in sh, once that has read the profile of a login.
# It completes the environment, runs the lines of `setup`, and becomes Python. login.py starts it, and sets the
# variables whose names begin with sweeper_. Descriptors 8 and 9 are the link, which nothing but Python may use.

kill -USR1 "$sweeper_parent"

sweeper_fail() {
    printf '\n%s %s\n' "$sweeper_mark" "$1" >&9
    exit 1
}

# A profile may set PATH anew, and drop what sshd or an rc file has put there. The system's own folders come back at
# the end, where they hide nothing that the profile has chosen, and any others at the front.
sweeper_restore_path() {
    sweeper_rest=$1:
    sweeper_front=
    while [ -n "$sweeper_rest" ]; do
        sweeper_folder=${sweeper_rest%%:*}
        sweeper_rest=${sweeper_rest#*:}
        case :$sweeper_front$PATH: in *:"$sweeper_folder":*) continue ;; esac
        case $sweeper_folder in
        '') ;;
        /bin | /sbin | /usr/bin | /usr/sbin | /usr/games | /usr/local/bin | /usr/local/sbin | /usr/local/games)
            PATH=$PATH:$sweeper_folder
            ;;
        *) sweeper_front=$sweeper_front$sweeper_folder: ;;
        esac
    done
    export PATH="$sweeper_front$PATH"
}

sweeper_is_new_enough() {
    "$1" -I -S -c 'import sys; sys.exit(sys.version_info < (3, 10))' 8<&- 9>&-
}

sweeper_restore_path "$sweeper_path"

# Another login shell has its own profile. All such shells read commands from stdin, and agree on this one.
case ${SHELL-} in
'' | */bash | */sh) ;;
*)
    sweeper_path=$PATH
    sweeper_printed=$(echo "exec $sweeper_shell -c 'echo $sweeper_mark; export -p'" | "$SHELL" -l 2>/dev/null 8<&- 9>&-)
    case $sweeper_printed in *"$sweeper_mark"*) eval "${sweeper_printed#*"$sweeper_mark"}" 2>/dev/null ;; esac
    sweeper_restore_path "$sweeper_path"
    ;;
esac

cd 2>/dev/null
sweeper_number=0
while [ "$sweeper_number" -lt "$sweeper_setup_lines" ]; do
    eval "sweeper_line=\$sweeper_setup_$sweeper_number"
    eval "$sweeper_line" >&2 8<&- 9>&- || sweeper_fail "setup-$sweeper_number"
    sweeper_number=$((sweeper_number + 1))
done

case $sweeper_python in
'')
    for sweeper_name in python3 python $sweeper_versioned_names; do
        if sweeper_is_new_enough "$sweeper_name" 2>/dev/null; then
            sweeper_python=$sweeper_name
            break
        fi
    done
    [ -n "$sweeper_python" ] || sweeper_fail no-python
    ;;
*)
    case $sweeper_python in '~/'*) sweeper_python=$HOME/${sweeper_python#'~/'} ;; esac
    sweeper_is_new_enough "$sweeper_python" || sweeper_fail bad-python
    ;;
esac

# After a `set -a` in the setup, launches would inherit these.
set -- "$sweeper_python" -c "$sweeper_program"
unset sweeper_line sweeper_number sweeper_name sweeper_python
exec "$@" <&8 >&9 8<&- 9>&-
